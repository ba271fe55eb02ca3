//! `component`, `recipe`, `schema` and `completions`.

use std::path::Path;

use arcrun_components::is_recipe;
use arcrun_core::internal::{NOTHING_FITS, as_text};
use arcrun_core::{Contract, workflow_schema};
use clap::CommandFactory;
use serde_json::{Value, json};

use super::context::{Cli, Outcome};
use crate::arguments::Arguments;
use crate::files::{self, SourceFile};
use crate::output::{Refusal, Response, pretty, table};

impl Cli<'_> {
    pub(super) async fn components(&self, need: &str, only_recipes: bool) -> Outcome {
        let contracts =
            if need.is_empty() { self.engine.components().await? } else { self.engine.search_components(need).await? };
        let listed = contracts.iter().filter(|found| !only_recipes || is_recipe(found));
        let rows: Vec<_> = listed.map(Contract::summary).collect();
        let cells = rows.iter().map(|row| ["id", "effect", "description"].map(|key| as_text(&row[key]).into()));
        let text = table(["ID", "EFFECT", "DESCRIPTION"], cells);
        let hint =
            if rows.is_empty() { NOTHING_FITS } else { "see a component's parameters with `arcrun component show ID`" };
        let response = Response::list(if only_recipes { "recipes" } else { "components" }, rows, text);
        Ok(response.hinting([hint.into()]))
    }

    pub(super) async fn add_wasm(&self, contract: &Path, module: &Path) -> Outcome {
        let (file, module) = (SourceFile::read(contract)?, files::bytes(module)?);
        Ok(added(
            &arcrun_components::add_wasm(&self.engine, &file.text, module)
                .await
                .map_err(|error| Refusal::in_file(error, Some(&file)))?,
        ))
    }

    pub(super) async fn add_recipe(&self, path: &Path) -> Outcome {
        let file = SourceFile::read(path)?;
        Ok(added(
            &arcrun_components::add_recipe(&self.engine, &file.text)
                .await
                .map_err(|error| Refusal::in_file(error, Some(&file)))?,
        ))
    }

    pub(super) async fn remove_component(&self, id: &str) -> Outcome {
        self.engine.unpublish(id).await?;
        Ok(Response::new(json!({"id": id, "removed": true}), format!("removed {id}\n")))
    }

    pub(super) async fn component(&self, id: &str) -> Outcome {
        let contract = self.engine.contract(id).await?;
        let mut text =
            format!("{} ({}): {}\n", contract.id(), as_text(&json!(contract.effect())), contract.description());
        for (title, schema) in [("PARAMETER", contract.input_schema()), ("DATA", contract.output_schema())] {
            let whole =
                schema["description"].as_str().map(|description| [String::new(), kind(schema), description.into()]);
            text += &format!("\n{}", table([title, "TYPE", "MEANING"], whole.into_iter().chain(fields("", schema))));
        }
        for example in contract.examples() {
            text += &format!("\nexample: {}\n   data: {}\n", example.parameters, example.data);
        }
        for test in json!(contract)["tests"].as_array().into_iter().flatten() {
            let [scenario, given, gives] = ["scenario", "parameters", "output_contains"].map(|key| as_text(&test[key]));
            text += &format!("\n   test: {scenario}\n  given: {given}\n  gives: {gives}\n");
        }
        Ok(Response::new(contract, text))
    }

    pub(super) async fn schema(&self) -> Outcome {
        let schema = workflow_schema(&self.engine.components().await?);
        Ok(Response::new(&schema, pretty(&schema)))
    }
}

fn added(contract: &Contract) -> Response {
    Response::new(contract.summary(), format!("added {}\n", contract.id())).hinting([format!(
        "use it in a node as `component: {}`",
        contract.id()
    )
    .into()])
}

/// A row for each key of an object, and of the objects in it.
fn fields(prefix: &str, schema: &Value) -> Vec<[String; 3]> {
    let rows = schema["properties"].as_object().into_iter().flatten().flat_map(|(name, field)| {
        let is_required = schema["required"].as_array().is_some_and(|required| required.iter().any(|key| key == name));
        let mut meaning = format!(
            "{}{}",
            if is_required { "Required. " } else { "" },
            field["description"].as_str().unwrap_or_default()
        );
        meaning.extend(field.get("enum").map(|choices| format!(" One of {choices}.")));
        meaning.extend(field.get("default").map(|default| format!(" Default: {default}.")));
        let inner =
            [fields(&format!("{prefix}{name}."), field), fields(&format!("{prefix}{name}[]."), &field["items"])];
        [[format!("{prefix}{name}"), kind(field), meaning]].into_iter().chain(inner.concat())
    });
    rows.collect()
}

fn kind(schema: &Value) -> String {
    match &schema["type"] {
        Value::Null => if schema.get("enum").is_some() { "string" } else { "any" }.into(),
        Value::Array(kinds) => kinds.iter().map(as_text).collect::<Vec<_>>().join(" or "),
        kind => as_text(kind).into(),
    }
}

pub(super) fn completions(shell: clap_complete::Shell) -> Response {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "arcrun", &mut script);
    let script = String::from_utf8_lossy(&script);
    Response::new(json!({"script": script}), script)
}
