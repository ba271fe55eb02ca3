//! Carries integers past 64 bits through the protocol's library, which would round them.

use std::io::{self, Cursor};

use arcrun_core::internal::Json;
use futures_util::stream;
use serde_json::{Map, Value};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio_util::io::StreamReader;

/// The one key of arguments that travel as JSON text.
const AS_TEXT: &str = "$arcrun_json";

/// A call of a tool with its arguments as JSON text, if they have such an integer.
#[doc(hidden)]
pub fn keeping_digits(message: &Json) -> Option<Json> {
    let params = message.get("params").filter(|_| message.get_or_null("method").as_text() == "tools/call")?;
    let arguments = params
        .get("arguments")
        .filter(|arguments| arguments.with_long_integers_as_text().text() != arguments.text())?;
    Some(message.with("params", params.with("arguments", Json::mapping([(AS_TEXT, Json::of(&arguments.to_string()))]))))
}

/// The same for each line of a stream.
pub(crate) fn in_lines(input: impl AsyncRead + Send + Unpin + 'static) -> impl AsyncRead + Send + Unpin + 'static {
    let lines = stream::try_unfold(BufReader::new(input), async |mut input| {
        let mut line = Vec::new();
        input.read_until(b'\n', &mut line).await?;
        let rewritten = str::from_utf8(&line).ok().and_then(|text| keeping_digits(&Json::parse(text).ok()?));
        let line = rewritten.map_or(line, |message| format!("{message}\n").into());
        io::Result::Ok((!line.is_empty()).then(|| (Cursor::new(line), input)))
    });
    StreamReader::new(Box::pin(lines))
}

/// The arguments as the client wrote them.
pub(crate) fn restored(arguments: &Map<String, Value>) -> Json {
    let text = arguments.get(AS_TEXT).and_then(Value::as_str);
    text.and_then(|text| Json::parse(text).ok()).unwrap_or_else(|| Json::of(arguments))
}
