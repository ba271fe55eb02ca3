//! The body of a request: bytes, a form, or files that are streamed from the store.

use arcrun_core::internal::{Json, Kind, encode_component};
use arcrun_core::{FileReader, FileValue, StepContext, StepError};
use futures_util::stream::{self, BoxStream, StreamExt};
use reqwest::header::HeaderValue;

use super::time_limit::Progress;
use crate::file_values::text_of;
use crate::support::{engine_failure, refuse};

#[derive(Clone, Default)]
pub(crate) struct Body(Vec<Segment>);

#[derive(Clone)]
enum Segment {
    Bytes(Vec<u8>),
    File(FileValue),
}

impl Body {
    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self(vec![Segment::Bytes(bytes.into())])
    }

    pub(super) fn file(file: FileValue) -> Self {
        Self(vec![Segment::File(file)])
    }

    /// A part for each field, and for each item of a list.
    pub(super) fn multipart(fields: &Json, boundary: &str) -> Result<Self, StepError> {
        // As browsers do it.
        let escaped = |name: &str| name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
        let mut segments = Vec::new();
        for (name, value) in pairs(fields) {
            let (more, content) = match FileValue::of(&value) {
                Some(file) => {
                    let filename = escaped(file.name.as_ref().unwrap_or(&name));
                    content_type(&file)?;
                    (format!("; filename=\"{filename}\"\r\nContent-Type: {}", file.media_type), Segment::File(file))
                }
                None if matches!(value.kind(), Kind::List | Kind::Mapping) => {
                    ("\r\nContent-Type: application/json".into(), Segment::Bytes(value.text().to_vec()))
                }
                None => (String::new(), Segment::Bytes(value.as_text().into_owned().into())),
            };
            let head =
                format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"{more}\r\n\r\n", escaped(&name));
            segments.extend([Segment::Bytes(head.into()), content, Segment::Bytes("\r\n".into())]);
        }
        segments.push(Segment::Bytes(format!("--{boundary}--\r\n").into()));
        Ok(Self(segments))
    }

    pub(super) fn holds_credential(&self, step: &StepContext) -> bool {
        let holds = |bytes| step.holds_credential(&String::from_utf8_lossy(bytes));
        self.0.iter().any(|segment| matches!(segment, Segment::Bytes(bytes) if holds(bytes)))
    }

    /// The body to send, with its length. A missing file fails here, before anything is sent.
    pub(super) async fn open(
        &self,
        progress: &Progress,
        step: &StepContext,
    ) -> Result<(reqwest::Body, u64), StepError> {
        if let [Segment::Bytes(bytes)] = &self.0[..] {
            return Ok((bytes.clone().into(), bytes.len() as u64));
        }
        let (mut streams, mut length) = (Vec::new(), 0);
        for segment in &self.0 {
            streams.push(match segment {
                Segment::Bytes(bytes) => {
                    length += bytes.len() as u64;
                    stream::iter([Ok(bytes.clone())]).boxed()
                }
                Segment::File(file) => {
                    let reader = step.files().open(&file.sha256).await.map_err(engine_failure)?;
                    length += reader.file().size;
                    chunks(reader, progress.clone())
                }
            });
        }
        Ok((reqwest::Body::wrap_stream(stream::iter(streams).flatten()), length))
    }
}

fn chunks(reader: FileReader, progress: Progress) -> BoxStream<'static, arcrun_core::Result<Vec<u8>>> {
    let next = async |mut reader: FileReader| Ok(reader.next_chunk().await?.map(|chunk| (chunk, reader)));
    stream::try_unfold(reader, next).inspect(move |_| progress.note()).boxed()
}

pub(super) fn content_type(file: &FileValue) -> Result<HeaderValue, StepError> {
    HeaderValue::from_bytes(file.media_type.as_bytes())
        .map_err(|_| refuse("a file's `media_type` holds a line break or a control character; correct it"))
}

/// As in a query, or in the body of a form.
pub(super) fn encode_pairs(mapping: &Json) -> Result<String, StepError> {
    let encode = |(key, value): (String, Json)| {
        Ok(format!("{}={}", encode_component(&key), encode_component(&text_of(&key, &value)?)))
    };
    Ok(pairs(mapping).map(encode).collect::<Result<Vec<_>, StepError>>()?.join("&"))
}

/// A pair for each value that is not `null`, and for each item of a list.
pub(super) fn pairs(mapping: &Json) -> impl Iterator<Item = (String, Json)> {
    mapping.members().flat_map(|(key, value)| {
        let values = if value.kind() == Kind::List { value.items().collect() } else { vec![value] };
        values.into_iter().filter(|value| !value.is_null()).map(move |value| (key.to_string(), value))
    })
}
