//! What a model has said, checked and made into a step's data.

use arcrun_core::internal::{Json, Kind, Schema};
use arcrun_core::{StepContext, StepError};
use serde_json::Value;

use crate::support::refuse;

pub(super) struct Answer {
    pub text: String,
    pub usage: Json,
    pub stop_reason: String,
}

/// Of text, or of a list of chunks, among which the model's thinking may be.
pub(super) fn text_in(content: &Json) -> String {
    let said = |chunk: Json| match chunk.kind() {
        Kind::Text => Some(chunk),
        _ => chunk
            .get("text")
            .filter(|_| chunk.get("type").is_none_or(|kind| matches!(&*kind.as_text(), "text" | "output_text"))),
    };
    content
        .as_str()
        .map_or_else(|| content.items().filter_map(said).map(|text| text.as_text().into_owned()).collect(), Into::into)
}

impl Answer {
    /// For an agent's turn, which could have lost a call or a part of one.
    pub fn check_is_whole(&self) -> Result<(), StepError> {
        self.cut_off()?.map_or(Ok(()), |message| Err(refuse(message)))
    }

    /// What to say of an answer that was cut off.
    fn cut_off(&self) -> Result<Option<&'static str>, StepError> {
        match &*self.stop_reason {
            "refusal" | "content_filter" => Err(refuse("the model declined to answer; change the prompt")),
            "error" => Err(StepError::new("the server broke its answer off with an error; try again")),
            "max_tokens" | "length" => Ok(Some("the answer was cut off; raise `max_tokens`")),
            "model_context_window_exceeded" | "model_length" => {
                Ok(Some("the answer was cut off at the end of the model's context window; shorten the prompt"))
            }
            _ => Ok(None),
        }
    }

    pub async fn into_data(self, schema: Option<&Value>, step: &StepContext) -> Result<Json, StepError> {
        let usage = (!self.usage.is_null()).then(|| ("usage", self.usage.clone()));
        let data = Json::mapping([("text", Json::of(&self.text))].into_iter().chain(usage));
        let failing = |error: StepError| error.json_beside("data", data.clone());
        let cut_off = self.cut_off().map_err(failing)?;
        match cut_off {
            Some(message) if self.text.is_empty() || schema.is_some() => return Err(failing(refuse(message))),
            Some(message) => step.warn("answer_cut_off", message),
            None if self.text.is_empty() => {
                step.warn("no_text", "the model's answer has no text; check the prompt and the model")
            }
            None => {}
        }
        let Some(schema) = schema else { return Ok(data) };
        let schema =
            Schema::new(schema).map_err(|problem| refuse(format!("`schema` is not a JSON Schema: {problem}")))?;
        let unfit = |problem| {
            failing(StepError::new(format!(
                "the answer is not JSON that fits `schema`: {problem}; `policy.retry` would ask again"
            )))
        };
        let json = json_in(&self.text).map_err(unfit)?;
        step.reserve(json.parsed_size()).await?;
        schema.check(&json.to_value()).map_err(unfit)?;
        Ok(data.with("json", json))
    }
}

/// The whole text, or what follows the model's thinking, or the value that begins a fenced block of that.
fn json_in(text: &str) -> Result<Json, String> {
    let fenced = |said: &str| {
        said.match_indices("```").take(16).find_map(|(at, fence)| {
            let block = said[at + fence.len()..].trim_start_matches('`');
            let block = block.strip_prefix("json").or(block.strip_prefix("JSON")).unwrap_or(block);
            // A fence within one of its strings is not its end, so the parser finds the end.
            block
                .match_indices("```")
                .take(256)
                .find_map(|(end, _)| Json::parse(&block[..end]).ok())
                .or_else(|| Json::parse(block).ok())
        })
    };
    Json::parse(text).or_else(|_| {
        let said = text.split_once("</think>").map_or(text, |(_, said)| said);
        Json::parse(said).or_else(|problem| fenced(said).or_else(|| fenced(text)).ok_or(problem))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_found_after_thinking_and_within_fences() {
        let json = r#"{"code":"```sh\nls\n``` </think>","id":89000000000000000123}"#;
        for frame in
            ["@", "<think>Say ```json\n1\n```</think>\n@", "Here:\n```json\n@\n```\nDone.", "<think></think>```\n@```"]
        {
            assert_eq!(json_in(&frame.replace('@', json)).unwrap().to_string(), json, "{frame}");
        }
        assert!(json_in("<think>{}</think> No.").is_err());
    }
}
