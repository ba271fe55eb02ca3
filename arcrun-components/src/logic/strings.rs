//! `string_ops`. Places and lengths count characters.

use arcrun_core::internal::Json;
use arcrun_core::{StepContext, StepError};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::patterns;
use super::result::{Computed, operation_result, required};
use crate::file_values::text_of;
use crate::parameters::{Count, Text};
use crate::support::{blocking, check_result_size, refuse};

#[derive(Deserialize)]
pub(super) struct StringOps {
    operation: Operation,
    input: Option<Value>,
    #[serde(default)]
    args: Arguments,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Upper,
    Lower,
    Trim,
    Capitalize,
    Length,
    Replace,
    Split,
    Join,
    Includes,
    StartsWith,
    EndsWith,
    Substring,
    Match,
    ReplacePattern,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    from: Option<Text>,
    to: Text,
    sep: Option<Text>,
    items: Option<Vec<Value>>,
    substr: Option<Text>,
    prefix: Option<Text>,
    suffix: Option<Text>,
    start: Count,
    end: Count,
    pattern: Option<Text>,
    all: bool,
}

pub(super) async fn string_ops(
    StringOps { operation, input, args }: StringOps,
    _: Json,
    step: StepContext,
) -> Computed {
    let text = || {
        let text = Text::deserialize(required(input.as_ref(), "input")?);
        text.map(|text| text.0).map_err(|problem| refuse(format!("`input`: {problem}")))
    };
    let result: Value = match operation {
        Operation::Upper => text()?.to_uppercase().into(),
        Operation::Lower => text()?.to_lowercase().into(),
        Operation::Trim => text()?.trim().into(),
        Operation::Capitalize => capitalize(&text()?).into(),
        Operation::Length => text()?.chars().count().into(),
        Operation::Replace => {
            let (text, Text(from)) = (text()?, required(args.from, "args.from")?);
            make_room(text.matches(&from).count(), &args.to.0, &step).await?;
            text.replace(&from, &args.to.0).into()
        }
        Operation::Split => return operation_result(operation, split(&text()?, &required(args.sep, "args.sep")?.0)?),
        Operation::Join => {
            let items = required(args.items.as_ref().or(input.as_ref().and_then(Value::as_array)), "args.items")?;
            let separator = args.sep.unwrap_or_default().0;
            make_room(items.len(), &separator, &step).await?;
            let texts = items.iter().map(|item| text_of("join", &Json::of(item)).map(String::from));
            texts.collect::<Result<Vec<_>, _>>()?.join(&separator).into()
        }
        Operation::Includes => text()?.contains(&required(args.substr, "args.substr")?.0).into(),
        Operation::StartsWith => text()?.starts_with(&required(args.prefix, "args.prefix")?.0).into(),
        Operation::EndsWith => text()?.ends_with(&required(args.suffix, "args.suffix")?.0).into(),
        Operation::Match | Operation::ReplacePattern => {
            let (text, Text(pattern)) = (text()?, required(args.pattern, "args.pattern")?);
            step.take_core().await;
            let found = blocking(move || match operation {
                Operation::Match => patterns::find(&text, &pattern, args.all, &step),
                _ => patterns::replace(&text, &pattern, &args.to.0, &step),
            });
            return operation_result(operation, found.await?);
        }
        Operation::Substring => {
            let end = if args.end.0 == 0 { usize::MAX } else { args.end.0 };
            text()?.chars().take(end).skip(args.start.0).collect::<String>().into()
        }
    };
    operation_result(operation, Json::of(&result))
}

fn capitalize(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}

fn split(text: &str, separator: &str) -> Computed {
    let pieces = text.split(separator).count();
    // Each piece gains two quotes and a comma.
    check_result_size((text.len() + pieces * 3).saturating_sub(pieces * separator.len()))?;
    Ok(match separator {
        "" => Json::list(text.chars().map(|piece| Json::of(&piece))),
        _ => Json::list(text.split(separator).map(Json::of)),
    })
}

/// Small parameters can ask for a huge result, which is refused or counted before it is built.
async fn make_room(times: usize, inserted: &str, step: &StepContext) -> Result<(), StepError> {
    /// As text, as JSON, and twice in the output.
    const COPIES: usize = 4;
    let bytes = times.saturating_mul(Json::of(inserted).text().len() - 2);
    check_result_size(times.saturating_mul(inserted.len()))?;
    step.reserve(bytes.saturating_mul(COPIES)).await
}
