//! The components that keep knowledge in the engine's store: `kbdb_*` and `draft_skill`.

use std::collections::BTreeMap;

use arcrun_core::internal::{Json, parse_json};
use arcrun_core::{
    Component, Contract, DocumentChange, DocumentFilter, Page, Skill, StepContext, StepError, component_fn,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::file_values::text_of;
use crate::logic::parse_moment;
use crate::parameters::{Count, Text};
use crate::support::{Components, contract, engine_failure, refuse};

/// The type of the blocks that are ingested, by default.
const CHUNK: &str = "chunk";

type StepResult = Result<Value, StepError>;

pub(crate) fn components() -> Components {
    vec![
        boxed(contract!("kbdb_create_block"), create),
        boxed(contract!("kbdb_patch_block"), patch),
        boxed(contract!("kbdb_delete"), delete),
        boxed(contract!("kbdb_ingest"), ingest),
        boxed(contract!("kbdb_sources"), sources),
        boxed(contract!("kbdb_get"), get),
        boxed(contract!("kbdb_search"), search),
        boxed(contract!("draft_skill"), draft_skill),
    ]
}

fn boxed<P: DeserializeOwned + 'static, Call: Future<Output = StepResult> + Send + 'static>(
    contract: Contract,
    call: fn(P, StepContext) -> Call,
) -> Box<dyn Component> {
    Box::new(component_fn(contract, move |parameters, step: StepContext| {
        let called = step.refuse_credentials().map(|()| call(parameters, step));
        async { called?.await }
    }))
}

/// Text may come as any JSON, and the tags and the metadata as JSON text.
fn change(mut parts: Map<String, Value>) -> Result<DocumentChange, StepError> {
    for (key, value) in parts.iter_mut().filter(|(_, value)| !value.is_null()) {
        match (key.as_str(), &*value) {
            ("content" | "page_name", _) => *value = text_of(key, &Json::of(value))?.into(),
            ("tags_json" | "metadata_json", Value::String(text)) => {
                *value = parse_json(text).map_err(|problem| {
                    refuse(format!("`{key}` is not JSON: {problem}; write it as a list or a mapping"))
                })?;
            }
            _ => {}
        }
    }
    let not_a_block = |problem| {
        refuse(format!("{problem}; `type` is text, `tags_json` a list of texts and `metadata_json` a mapping"))
    };
    DocumentChange::deserialize(Value::from(parts)).map_err(not_a_block)
}

async fn create(parts: Map<String, Value>, step: StepContext) -> StepResult {
    Ok(
        json!({"id": step.documents().create(&step.idempotency_key(), change(parts)?).await.map_err(engine_failure)?.id}),
    )
}

#[derive(Deserialize)]
struct Addressed {
    id: Text,
    #[serde(flatten)]
    parts: Map<String, Value>,
}

async fn patch(Addressed { id, parts }: Addressed, step: StepContext) -> StepResult {
    Ok(json!(step.documents().patch(&id.0, change(parts)?).await.map_err(engine_failure)?))
}

async fn delete(Addressed { id, .. }: Addressed, step: StepContext) -> StepResult {
    Ok(json!({"id": id.0, "deleted": step.documents().delete(&id.0).await.map_err(engine_failure)?}))
}

#[derive(Deserialize)]
struct Ingest {
    source: Text,
    chunks: Vec<Value>,
    #[serde(rename = "type")]
    document_type: Option<String>,
    version: Option<Text>,
}

async fn ingest(
    Ingest { source: Text(source), chunks, document_type, version }: Ingest,
    step: StepContext,
) -> StepResult {
    let as_change = |(index, chunk): (usize, Value)| {
        let mut metadata =
            if let Value::Object(keys) = chunk { keys } else { Map::from_iter([("text".into(), chunk)]) };
        let content = metadata.shift_remove("text").or_else(|| metadata.shift_remove("content"));
        let content = content.ok_or_else(|| {
            refuse(format!("chunk {index} has no `text`; give texts, or the `chunks` of `chunk_text`"))
        })?;
        metadata.extend([("source".into(), source.clone().into()), ("index".into(), index.into())]);
        change(Map::from_iter([("content".into(), content), ("metadata_json".into(), metadata.into())]))
    };
    let chunks = chunks.into_iter().enumerate().map(as_change).collect::<Result<Vec<_>, _>>()?;
    let count = chunks.len();
    let (documents, document_type) = (step.documents(), document_type.as_deref().unwrap_or(CHUNK));
    // A crash in between must leave a source that is known, and that fits no version.
    let unfinished = version.as_ref().map(|_| "");
    documents.set_source_version(document_type, &source, unfinished).await.map_err(engine_failure)?;
    documents.ingest(document_type, &source, chunks).await.map_err(engine_failure)?;
    if let Some(Text(version)) = version {
        let version = Some(&*version).filter(|version| !version.is_empty());
        documents.set_source_version(document_type, &source, version).await.map_err(engine_failure)?;
    }
    Ok(json!({"count": count}))
}

#[derive(Deserialize)]
struct Sources {
    #[serde(rename = "type")]
    document_type: Option<String>,
}

async fn sources(Sources { document_type }: Sources, step: StepContext) -> StepResult {
    let versions = step.documents().source_versions(document_type.as_deref().unwrap_or(CHUNK)).await;
    Ok(json!({"versions": BTreeMap::from_iter(versions.map_err(engine_failure)?)}))
}

#[derive(Deserialize)]
struct Get {
    id: Option<Text>,
    created_after: Option<Text>,
    limit: Option<Count>,
    cursor: Option<Text>,
    #[serde(flatten)]
    filter: DocumentFilter,
}

async fn get(Get { id, created_after, limit, cursor, mut filter }: Get, step: StepContext) -> StepResult {
    step.refuse_if_left_out("id")?;
    if let Some(Text(id)) = id {
        let blocks = Vec::from_iter(step.documents().get(&id).await.map_err(engine_failure)?);
        return Ok(json!({"blocks": blocks, "count": blocks.len()}));
    }
    filter.created_after =
        created_after.map(|time| parse_moment(&time.0)).transpose()?.map(TryInto::try_into).transpose()?;
    let page = cursor
        .into_iter()
        .fold(Page::new().limit(limit.map_or(100, |limit| limit.0)), |page, cursor| page.cursor(cursor.0));
    let listing = step.documents().list(&filter, page).await.map_err(engine_failure)?;
    let mut data = json!({"blocks": listing.rows, "count": listing.rows.len()});
    listing.next_cursor.into_iter().for_each(|cursor| data["next_cursor"] = cursor.into());
    Ok(data)
}

#[derive(Deserialize)]
struct Search {
    query: Text,
    limit: Option<Count>,
    #[serde(flatten)]
    filter: DocumentFilter,
}

async fn search(Search { query, limit, filter }: Search, step: StepContext) -> StepResult {
    let found =
        step.documents().search(&query.0, &filter, limit.map_or(10, |limit| limit.0)).await.map_err(engine_failure)?;
    Ok(json!(found))
}

#[derive(Deserialize)]
struct Draft {
    slug: String,
    when_to_use: String,
    content: String,
    #[serde(default)]
    example_use_case: String,
    #[serde(default)]
    tags: Vec<String>,
}

async fn draft_skill(draft: Draft, step: StepContext) -> StepResult {
    let mut skill = Skill::new(&draft.slug, draft.when_to_use, draft.content);
    (skill.example_use_case, skill.tags) = (draft.example_use_case, draft.tags);
    Ok(json!({"slug": step.draft_skill(skill).await.map_err(engine_failure)?.slug}))
}
