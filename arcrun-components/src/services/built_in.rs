//! The recipes in `recipes/`, which ship inside the program.

use arcrun_core::internal::from_yaml;
use serde::de::DeserializeOwned;

use super::api::ApiRecipe;
use super::auth::AuthRecipe;

macro_rules! files {
    ($folder:literal: $($name:literal),*) => {
        &[$(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/recipes/", $folder, "/", $name, ".yaml"))),*]
    };
}

const AUTH_RECIPES: &[&str] = files!(
    "auth": "anthropic", "cloudflare", "gemini", "github", "google", "notion", "openai", "slack", "telegram"
);
const API_RECIPES: &[&str] = files!("api": "github_comment", "gmail_get", "gmail_list", "slack_post_message", "telegram_send", "workers_ai_chat");

pub(super) fn auth_recipes() -> impl Iterator<Item = AuthRecipe> {
    AUTH_RECIPES.iter().copied().map(read)
}

pub(super) fn api_recipes() -> impl Iterator<Item = ApiRecipe> {
    API_RECIPES.iter().copied().map(read)
}

fn read<T: DeserializeOwned>(yaml: &str) -> T {
    from_yaml("a built-in recipe", yaml).expect("built-in recipes are fixed, and a test reads them all")
}
