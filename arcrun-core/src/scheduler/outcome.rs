//! What the scheduler is told about a call.

use std::time::Duration;

use crate::base::json::Json;
use crate::base::schema::Schema;
use crate::base::time::Millis;
use crate::base::{limits, text};
use crate::component::{Output, OutputKind, Question, Turned, failure, failure_of, success};
use crate::credentials::Masks;
use crate::journal::ChildPauses;
use crate::model::{StepError, Usage, Warning};

pub(crate) enum Outcome {
    Result(StepResult),
    Pending {
        task: String,
    },
    Question(Question),
    Turn(Turned, Usage),
    /// The turns of a conversation from before a retry.
    Recalled(Json),
    Event {
        name: String,
        since: Duration,
    },
    Later {
        until: Millis,
        output: Json,
    },
    ChildPaused {
        wake_at: Option<Millis>,
        is_asleep: bool,
        pauses: ChildPauses,
    },
}

pub(crate) struct StepResult {
    pub output: Json,
    pub error: Option<String>,
    pub detail: Option<String>,
    /// For a failure: whether the call may have had its effect.
    pub outcome_unknown: bool,
    /// For a failure that may pass: the least delay before another attempt.
    pub retry_after: Option<Duration>,
    /// For a success that left work undone.
    pub warning: Option<Warning>,
    /// How the output differs from what was sent or meant. They stay with the output when a retry reuses it.
    pub data_warnings: Vec<Warning>,
    pub usage: Usage,
}

impl StepResult {
    /// Takes a whole output. If it has failed, no further attempt is made.
    pub fn of(output: Json) -> Self {
        let error = failure_of(&output).map(|error| text::cut(&error, limits::MESSAGE_CHARS));
        match output.limited(1) {
            Ok(output) => Self { error, ..Self::succeeded(output) },
            Err(problem) => {
                Self::failed(&format!("the step's output {problem}; make it smaller, or write it to a file"))
                    .outcome_unknown(true)
            }
        }
    }

    pub fn succeeded(output: Json) -> Self {
        let (error, detail, outcome_unknown, retry_after, warning, data_warnings, usage) = Default::default();
        Self { output, error, detail, outcome_unknown, retry_after, warning, data_warnings, usage }
    }

    /// Of an output from before a retry, with its warnings.
    pub fn reused((output, data_warnings): (Json, Vec<Warning>)) -> Self {
        Self { data_warnings, ..Self::succeeded(output) }
    }

    pub fn failed(error: &str) -> Self {
        Self::of(failure(&text::cut(error, limits::MESSAGE_CHARS)))
    }

    pub fn outcome_unknown(self, is_unknown: bool) -> Self {
        Self { outcome_unknown: self.outcome_unknown || is_unknown, ..self }
    }

    pub fn retryable(self) -> Self {
        Self { retry_after: Some(Duration::ZERO), ..self }
    }
}

impl Outcome {
    /// The size of the value that it adds to the state, if it has one.
    pub fn bytes(&self) -> Option<usize> {
        match self {
            Self::Result(StepResult { output, .. })
            | Self::Later { output, .. }
            | Self::Turn(Turned { message: output, .. }, _)
            | Self::Recalled(output) => Some(output.text().len()),
            Self::Question(asked) => Some(asked.prompt.iter().chain(&asked.schema).map(|part| part.text().len()).sum()),
            Self::Pending { .. } | Self::Event { .. } | Self::ChildPaused { .. } => None,
        }
    }

    /// Takes what a component returned, with every credential masked.
    pub fn of(returned: Result<Output, StepError>, masks: &Masks) -> Self {
        let masked = |output| StepResult::of(masks.output(output));
        match returned.map(|output| output.kind) {
            Ok(OutputKind::Whole(output)) => Self::Result(masked(output).retryable()),
            Ok(OutputKind::Pending { task_id }) => Self::Pending { task: masks.text(&task_id).into() },
            Ok(OutputKind::Event { name, since }) => Self::Event { name, since },
            Ok(OutputKind::Turn(turned)) => {
                Self::Turn(Turned { message: masks.value(&turned.message), ..turned }, Usage::default())
            }
            Ok(OutputKind::Later { until, data }) => match masked(success(data)) {
                StepResult { output, error: None, .. } => Self::Later { until, output },
                refused => Self::Result(refused),
            },
            Ok(OutputKind::Question(mut question)) => {
                [&mut question.prompt, &mut question.schema]
                    .into_iter()
                    .flatten()
                    .for_each(|part| *part = masks.value(part));
                match question.schema.as_ref().map(|schema| Schema::new(&schema.to_value())) {
                    Some(Err(problem)) => {
                        StepResult::failed(&masks.message(&format!("`schema` is not a JSON Schema: {problem}"))).into()
                    }
                    _ => Self::Question(question),
                }
            }
            Err(error) => {
                let keep_first = |output: Json, (key, value): (String, _)| match output.get(&key) {
                    Some(_) => output,
                    None => output.with(&key, value),
                };
                let output = error.keys.into_iter().fold(failure(&error.message), keep_first);
                let retry_after = (!error.permanent).then(|| error.retry_after.unwrap_or_default());
                let detail = error.detail.map(|(detail, chars)| text::cut(&masks.message(&detail), chars));
                Self::Result(
                    StepResult { retry_after, detail, ..masked(output) }.outcome_unknown(error.outcome_unknown),
                )
            }
        }
    }
}

impl From<StepResult> for Outcome {
    fn from(result: StepResult) -> Self {
        Self::Result(result)
    }
}
