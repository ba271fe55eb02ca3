//! What ships inside the program: the onboarding, the skills and the examples.

use std::sync::LazyLock;

use arcrun_core::internal::{from_yaml, rank, suggest};
use arcrun_core::{Engine, Error, ErrorKind, Result, Skill, SkillSource};
use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};

pub(crate) const ONBOARDING: &str = include_str!(concat!("../", env!("ARCRUN_CONTENT"), "/AGENTS.md"));
static SKILL_FOLDERS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/$ARCRUN_CONTENT/skills");
static EXAMPLE_FOLDERS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/$ARCRUN_CONTENT/examples");

static BUILT_IN_SKILLS: LazyLock<Vec<Skill>> = LazyLock::new(|| SKILL_FOLDERS.dirs().filter_map(read_skill).collect());
static EXAMPLES: LazyLock<Vec<Example>> = LazyLock::new(|| EXAMPLE_FOLDERS.dirs().filter_map(read_example).collect());

/// A workflow that does a real job, to start from.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Example {
    /// Its name.
    pub slug: &'static str,
    /// What it does, in one line.
    #[serde(skip)]
    pub summary: String,
    /// What it does and needs, in Markdown.
    pub description: &'static str,
    /// Its workflow.
    pub yaml: &'static str,
    /// The workflows that it runs as children, which are pushed first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<&'static str>,
    /// The name and the text of each file of its folder.
    #[serde(skip)]
    pub files: Vec<(&'static str, &'static str)>,
    #[serde(skip)]
    tags: Vec<String>,
}

/// All examples, by slug.
pub fn examples() -> &'static [Example] {
    &EXAMPLES
}

/// The example with this slug.
pub fn example(slug: &str) -> Result<&'static Example> {
    examples().iter().find(|example| example.slug == slug).ok_or_else(|| {
        let next = suggest(slug, examples().iter().map(|example| example.slug));
        Error::new(ErrorKind::NotFound, format!("there is no example `{slug}`"), next)
    })
}

/// The examples that fit a need in plain English or Chinese, best first.
pub fn search_examples(need: &str) -> Vec<&'static Example> {
    rank(need, examples().iter().collect(), |example| {
        (format!("{} {}", example.slug, example.tags.join(" ")), format!("{} {}", example.summary, example.description))
    })
}

/// Lets [`Engine::skills`] and [`Engine::skill`] give the built-in skills too. A [`Server`](crate::Server) does so itself.
pub fn add_built_in_skills(engine: &Engine) {
    engine.set_built_in_skills(|| &BUILT_IN_SKILLS);
}

/// The part of a skill's front matter, or of a workflow, that a list shows.
#[derive(Deserialize)]
struct Heading {
    description: String,
    when_to_use: Option<String>,
    #[serde(default)]
    example_use_case: String,
    #[serde(default)]
    tags: Vec<String>,
}

fn text_of(folder: &'static Dir<'_>, name: &str) -> Option<&'static str> {
    folder.get_file(folder.path().join(name))?.contents_utf8()
}

fn read_skill(folder: &'static Dir<'_>) -> Option<Skill> {
    let text = text_of(folder, "SKILL.md")?;
    let heading: Heading = from_yaml("a skill", text.split("---").nth(1)?).ok()?;
    let mut skill = Skill::new(folder.path().to_str()?, heading.when_to_use.unwrap_or(heading.description), text);
    (skill.source, skill.example_use_case, skill.tags) = (SkillSource::BuiltIn, heading.example_use_case, heading.tags);
    Some(skill)
}

fn read_example(folder: &'static Dir<'_>) -> Option<Example> {
    let files = folder.files().map(|file| Some((file.path().file_name()?.to_str()?, file.contents_utf8()?)));
    let (files, yaml) = (files.collect::<Option<Vec<_>>>()?, text_of(folder, "workflow.yaml")?);
    let is_child = |name: &str| name.ends_with(".yaml") && !name.ends_with("tests.yaml") && name != "workflow.yaml";
    Some(Example {
        slug: folder.path().to_str()?,
        summary: from_yaml::<Heading>("an example", yaml).ok()?.description,
        description: text_of(folder, "description.md")?,
        children: files.iter().filter(|(name, _)| is_child(name)).map(|(_, text)| *text).collect(),
        tags: serde_json::from_str(text_of(folder, "tags.json")?).ok()?,
        yaml,
        files,
    })
}
