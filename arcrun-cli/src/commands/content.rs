//! `examples`, `init` and `skills`.

use std::fs;
use std::path::Path;

use arcrun_core::internal::as_text;
use arcrun_core::{Error, ErrorKind, Skill};
use serde_json::json;

use super::context::{Cli, Outcome};
use crate::output::{Response, table, without_controls};

const BEST_EXAMPLES: usize = 5;

pub(super) fn examples(need: &str) -> Response {
    let found: Vec<_> = match need {
        "" => arcrun_mcp::examples().iter().collect(),
        need => arcrun_mcp::search_examples(need).into_iter().take(BEST_EXAMPLES).collect(),
    };
    let text = table(["EXAMPLE", "DOES"], found.iter().map(|example| [example.slug.into(), example.summary.clone()]));
    let hint = if found.is_empty() {
        "no example fits those words; list all with `arcrun examples`"
    } else {
        "copy one with `arcrun init EXAMPLE`"
    };
    Response::list("examples", found, text).hinting([hint.into()])
}

pub(super) fn init(slug: &str) -> Outcome {
    let (example, folder) = (arcrun_mcp::example(slug)?, Path::new(slug));
    let write = |(name, text): &(&str, &str)| fs::write(folder.join(name), text);
    fs::create_dir(folder).and_then(|()| example.files.iter().try_for_each(write)).map_err(|error| {
        Error::new(
            ErrorKind::Conflict,
            format!("cannot make the folder `{slug}`: {error}"),
            "move the existing folder, or work in another folder",
        )
    })?;
    let names: Vec<_> = example.files.iter().map(|(name, _)| format!("{slug}/{name}")).collect();
    let hint = format!("read {slug}/description.md, and try it with `arcrun test {slug}`");
    Ok(Response::new(json!({"folder": slug, "files": names}), names.join("\n") + "\n").hinting([hint.into()]))
}

impl Cli<'_> {
    pub(super) async fn skills(&self) -> Outcome {
        let skills = self.engine.skills().await?;
        let source = |skill: &Skill| {
            as_text(&json!(skill.source)).replace('_', " ") + if skill.approved { "" } else { ", unapproved" }
        };
        let text = table(
            ["SKILL", "FROM", "WHEN TO USE"],
            skills.iter().map(|skill| [skill.slug.clone(), source(skill), skill.when_to_use.clone()]),
        );
        Ok(Response::list("skills", skills, text).hinting(["read one with `arcrun skills SLUG`".into()]))
    }

    pub(super) async fn skill(&self, slug: &str) -> Outcome {
        let skill = self.engine.skill(slug).await?;
        let hint = (!skill.approved).then(|| {
            format!("no person has approved it; if it is sound, run `arcrun skills --approve {}`", skill.revision())
                .into()
        });
        Ok(Response::new(&skill, without_controls(&skill.content))
            .noting([format!("when to use: {}", skill.when_to_use)])
            .noting((!skill.example_use_case.is_empty()).then(|| format!("for example: {}", skill.example_use_case)))
            .noting((!skill.tags.is_empty()).then(|| format!("tags: {}", skill.tags.join(", "))))
            .hinting(hint))
    }

    pub(super) async fn approve_skill(&self, slug: &str) -> Outcome {
        let skill = self.engine.approve_skill(slug).await?;
        Ok(Response::new(&skill, format!("approved {}\n", skill.slug)))
    }

    pub(super) async fn delete_skill(&self, slug: &str) -> Outcome {
        self.engine.delete_skill(slug).await?;
        Ok(Response::new(json!({"slug": slug, "deleted": true}), format!("deleted {slug}\n")))
    }
}
