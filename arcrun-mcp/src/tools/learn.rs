//! Skills, feedback, telemetry and stored knowledge.

use arcrun_core::internal::{Json, Reply};
use arcrun_core::{DocumentFilter, Error, ErrorKind, Result, Skill};
use serde_json::{Value, json};

use super::call::Call;
use crate::bounds;
use crate::resources::UNAPPROVED;

impl Call<'_> {
    pub(super) async fn list_skills(&self) -> Result<Reply> {
        let rows = self.engine.skills().await?.iter().map(row).collect();
        Ok(Reply::list("skills", &bounds::page_of(rows, self.cursor())?).hinting(["read one with arcrun_get_skill"]))
    }

    pub(super) async fn get_skill(&self) -> Result<Reply> {
        let skill = self.engine.skill(self.arguments.required("slug")).await?;
        Ok(Reply::new(&skill).hinting((!skill.approved).then_some(UNAPPROVED)))
    }

    pub(super) async fn publish_skill(&self) -> Result<Reply> {
        let [slug, when_to_use, text] = ["slug", "when_to_use", "content"].map(|name| self.arguments.required(name));
        let mut skill = Skill::new(slug, when_to_use, text);
        skill.example_use_case = self.arguments.required("example_use_case").into();
        skill.tags = self.arguments.exact.get_or_null("tags").items().map(|tag| tag.as_text().into()).collect();
        let skill = self.engine.publish_skill(skill).await?;
        let hint = format!(
            "it is marked as unapproved until a person reads it with `arcrun skills {}` and approves it",
            skill.slug
        );
        Ok(Reply::new(row(&skill)).hinting([hint]))
    }

    pub(super) async fn report_feedback(&self) -> Result<Reply> {
        let feedback = serde_json::from_value(self.arguments.parsed.clone().into()).map_err(|problem| {
            Error::new(ErrorKind::Invalid, problem.to_string(), "correct it, and call arcrun_report_feedback again")
        })?;
        let block = self.engine.report_feedback(feedback).await?;
        Ok(Reply::new(json!({"id": block.id})).hinting(["it is stored for this user's review, and is sent nowhere"]))
    }

    pub(super) async fn telemetry(&self) -> Result<Reply> {
        Ok(Reply::list(
            "blocks",
            &bounds::page(self.cursor(), self.limit(20), |page| self.engine.telemetry(page)).await?,
        ))
    }

    pub(super) async fn search_blocks(&self) -> Result<Reply> {
        let mut filter = DocumentFilter::default();
        filter.document_type = self.arguments.text("type").map(Into::into);
        let found = self.engine.documents().search(self.arguments.required("query"), &filter, self.limit(5)).await?;
        let hint = found
            .documents
            .is_empty()
            .then_some("no block has those words; workflows store blocks with `kbdb_create_block` and `kbdb_ingest`, and feedback is found only with its `type`");
        Ok(Reply::new(found).hinting(hint))
    }

    pub(super) async fn get_block(&self) -> Result<Reply> {
        let id = self.arguments.required("id");
        let missing = || {
            Error::new(ErrorKind::NotFound, format!("there is no block `{id}`"), "take an id from arcrun_kbdb_search")
        };
        bounds::in_parts(Json::of(&self.engine.documents().get(id).await?.ok_or_else(missing)?), self.cursor())
    }
}

fn row(skill: &Skill) -> Value {
    let mut row = json!(skill);
    row.as_object_mut().into_iter().for_each(|row| row.retain(|key, _| key != "content" && key != "contributed_by"));
    row
}
