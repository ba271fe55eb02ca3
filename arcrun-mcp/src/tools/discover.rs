//! Finding out what there is.

use arcrun_components::is_recipe;
use arcrun_core::internal::{NOTHING_FITS, Reply};
use arcrun_core::{Contract, Result};
use serde_json::{Value, json};

use super::call::Call;
use crate::bounds::{page_of, rows_that_fit};
use crate::content::{self, ONBOARDING};

const BEST_COMPONENTS: usize = 5;
const BEST_EXAMPLES: usize = 3;

impl Call<'_> {
    pub(super) fn onboarding(&self) -> Reply {
        Reply::new(json!({"onboarding": ONBOARDING, "granted": self.settings.grants()}))
            .hinting(["find a workflow to start from with arcrun_search_examples"])
    }

    pub(super) async fn list_components(&self, only_recipes: bool) -> Result<Reply> {
        let mut contracts = self.engine.components().await?;
        contracts.retain(|contract| !only_recipes || is_recipe(contract));
        let page = page_of(contracts.iter().map(row).collect(), self.cursor())?;
        Ok(Reply::list(if only_recipes { "recipes" } else { "components" }, &page)
            .hinting(["see a component's parameters with arcrun_get_component_contract"]))
    }

    pub(super) async fn search_components(&self) -> Result<Reply> {
        let found = self.engine.search_components(self.arguments.required("query")).await?;
        let with_parameters = |contract: &Contract| {
            let mut row = row(contract);
            row["parameters"] = contract.input_schema()["properties"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, _)| name.as_str())
                .collect();
            row["example"] = json!(contract.examples().first());
            row
        };
        let rows: Vec<_> = found.iter().take(BEST_COMPONENTS).map(with_parameters).collect();
        let hint = match rows.is_empty() {
            true => NOTHING_FITS,
            false => "see all of a component's parameters and output with arcrun_get_component_contract",
        };
        Ok(Reply::list("components", &rows.into()).hinting([hint]))
    }

    pub(super) async fn contract(&self) -> Result<Reply> {
        let contract = self.engine.contract(self.arguments.required("id")).await?;
        let hint = format!(
            "under `config`, write `NODE: {{component: {}, …}}` with the parameters beside `component`; \
             later nodes read the keys of `output_schema` as `{{{{NODE.data.KEY}}}}`",
            contract.id()
        );
        Ok(Reply::new(contract).hinting([hint]))
    }

    pub(super) fn search_examples(&self) -> Reply {
        let need = self.arguments.required("use_case");
        let mut found = content::example(need).map_or_else(|_| content::search_examples(need), |named| vec![named]);
        found.truncate(rows_that_fit(&found).min(BEST_EXAMPLES));
        let hint = if found.is_empty() {
            let slugs: Vec<_> = content::examples().iter().map(|example| example.slug).collect();
            format!("no example fits those words; call arcrun_search_examples with one of {}", slugs.join(", "))
        } else {
            "change one to fit and check it with arcrun_validate_yaml; if none is close, read the skill `language` with arcrun_get_skill".into()
        };
        Reply::list("examples", &found.into()).hinting([hint])
    }
}

pub(super) fn row(contract: &Contract) -> Value {
    json!({"id": contract.id(), "effect": contract.effect(), "description": contract.description()})
}
