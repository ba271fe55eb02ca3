//! The turns of a model that calls tools: which calls run, and whether it gets another turn.

use super::{Scheduler, StepResult};
use crate::base::json::Json;
use crate::base::schema::Schema;
use crate::base::text;
use crate::component::Turned;
use crate::expr::Absent;
use crate::journal::{Attempt, Event, ToolCall};
use crate::model::Usage;
use crate::state::{StepId, Turn};

const BUDGET: &str = "budget";
/// The parameters that are no part of the fingerprint, so that a retry which changes them goes on with the conversation.
pub(super) const ADJUSTABLE: [&str; 3] = [BUDGET, "max_tokens", "api_key"];
const DEFAULT_TURNS: u64 = 20;

impl Scheduler {
    pub(super) fn call_tools(&mut self, step: &StepId, Turned { message, calls }: Turned, usage: Usage) {
        if self.state.view(step).is_none() {
            let error = "the model called a tool, and only a node with `TOOL` edges has any; remove `tools`";
            return self.finish(step, StepResult { usage, ..StepResult::failed(error) });
        }
        let described =
            self.state.parameters(step).map(|parameters| parameters.value.get_or_null("tools")).unwrap_or_default();
        let tools = || self.state.graph().tools(step.node).map(|(_, tool)| tool);
        let calls = calls.into_iter().map(|(tool, at)| {
            let refusal = match tools().any(|known| known == tool) {
                true => misfit(&described.get_or_null(&tool), &message, &at)
                    .map(|problem| format!("the arguments do not fit: {problem}")),
                false => {
                    Some(format!("there is no tool `{}`; the tools are {}", text::cut(&tool, 100), text::list(tools())))
                }
            };
            ToolCall { tool, at, refusal }
        });
        self.record(Event::Turned { step: self.state.path(step), calls: calls.collect(), usage }, Some(message));
    }

    /// For a step whose tools have all given their results.
    pub(super) fn next_turn(&mut self, step: &StepId) {
        let parameters = match self.render_if_room(step) {
            Some(Ok(parameters)) => parameters,
            Some(Err(error)) => return self.finish(step, StepResult::failed(&error)),
            None => return,
        };
        let Some((conversation, active)) = self.state.conversation(step).zip(self.state.activity.get(step)) else {
            return;
        };
        if let Some(doubt) = &conversation.doubt {
            let error = format!(
                "{doubt}, so the model is not told; check with the service and retry, which keeps the key, or handle it with an `ON_FAIL` edge"
            );
            return self.finish(step, StepResult::failed(&error).outcome_unknown(true));
        }
        let most = |key: &str| {
            parameters.value.get_or_null(BUDGET).get(key)?.as_text().trim().parse().ok().map(|most: f64| most as u64)
        };
        let spent = [
            ("turns", conversation.turns.len() as u64, most("turns").or(Some(DEFAULT_TURNS))),
            ("tokens", conversation.usage().total_tokens, most("tokens")),
        ];
        if let Some((what, used, Some(most))) = spent
            .into_iter()
            .find(|(_, used, most)| most.is_some_and(|most| *used >= most) && !conversation.is_unknown())
        {
            let error = format!(
                "its budget is spent ({what}: {used} of {most}); raise `budget.{what}`, and retry with that workflow to go on from here"
            );
            return self.finish(step, StepResult::failed(&error));
        }
        let turn = conversation.turns.len() as u32;
        let attempt = Attempt {
            number: 1,
            crashes: 0,
            follows_unknown_outcome: false,
            turn,
            recalls: None,
            ..active.attempt.clone()
        };
        self.call(step, attempt, parameters, false);
    }

    /// Adds what the whole conversation took to the model's last answer.
    pub(super) fn with_totals(&self, step: &StepId, result: StepResult) -> StepResult {
        let is_new = self.state.activity.get(step).is_some_and(|active| active.attempt.reuses.is_none());
        let Some(data) = result.output.get("data").filter(|_| is_new && result.error.is_none()) else { return result };
        let (turns, usage) = self
            .state
            .conversation(step)
            .map(|conversation| (conversation.turns.len(), conversation.usage()))
            .unwrap_or_default();
        let data = data.with("turns", Json::of(&(turns + 1))).with("usage", Json::of(&(usage + result.usage)));
        StepResult { output: result.output.with("data", data), ..result }
    }
}

/// Why the arguments of a call do not fit its tool.
fn misfit(tool: &Json, message: &Json, at: &str) -> Option<String> {
    let arguments = match Turn::arguments(message, at) {
        Ok(arguments) => arguments,
        Err(Absent::Unknown) => return None,
        Err(Absent::Missing { .. }) => return Some("there are none".into()),
        Err(absent) => return Some(absent.into_reason()),
    };
    let schema = tool.get("schema").map_or(serde_json::json!({"type": "object"}), |schema| schema.to_value());
    Schema::new(&schema).and_then(|schema| schema.check(&arguments.to_value())).err()
}
