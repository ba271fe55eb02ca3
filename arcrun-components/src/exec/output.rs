//! Reads what a program writes: stdout as text or as a file, and stderr as a log.

use std::time::Duration;

use arcrun_core::internal::{Json, VALUE_BYTES};
use arcrun_core::{StepContext, StepError};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::sync::CancellationToken;

use super::tail::Tail;
use crate::encodings::LOSSY_TEXT;
use crate::file_values::As;
use crate::support::{engine_failure, growth_as_json, refuse};

const CHUNK_BYTES: usize = 64 << 10;
const LOG_BYTES: usize = 1 << 20;
/// As bytes, as text and as JSON, and then in an output that holds two of those.
const COPIES_OF_TEXT: usize = 6;
/// A daemon that has left the process group may hold a pipe open for ever.
const LAST_WAIT: Duration = Duration::from_millis(200);

pub(super) struct Pipe<'a, R> {
    source: Option<R>,
    tail: &'a Tail,
    /// Whether the program's group has been killed.
    has_ended: &'a CancellationToken,
}

impl<'a, R: AsyncRead + Unpin> Pipe<'a, R> {
    pub fn new(source: Option<R>, tail: &'a Tail, has_ended: &'a CancellationToken) -> Self {
        Self { source, tail, has_ended }
    }

    /// Adds the next chunk to `bytes`, and gives it. It is empty at the end.
    async fn read<'b>(&mut self, bytes: &'b mut Vec<u8>) -> Result<&'b [u8], StepError> {
        let (Some(source), start) = (&mut self.source, bytes.len()) else { return Ok(&[]) };
        bytes.reserve(CHUNK_BYTES);
        let silence = async {
            self.has_ended.cancelled().await;
            tokio::time::sleep(LAST_WAIT).await;
        };
        tokio::select! {
            biased;
            read = source.read_buf(bytes) => drop(read?),
            () = silence => {}
        }
        Ok(&bytes[start..])
    }

    pub async fn into_output(mut self, taken_as: Option<As>, step: &StepContext) -> Result<Json, StepError> {
        let (mut bytes, mut checked) = (Vec::new(), 0);
        while taken_as.is_none() {
            let chunk = self.read(&mut bytes).await?;
            let (has_ended, has_zero, size) =
                (chunk.is_empty(), chunk.contains(&0), chunk.len() + growth_as_json(chunk));
            let length = chunk.len();
            checked += match str::from_utf8(&bytes[checked..]) {
                Ok(text) if !has_zero => text.len(),
                Err(cut) if cut.error_len().is_none() && !has_zero && !has_ended => cut.valid_up_to(),
                _ => break,
            };
            if has_ended {
                return Ok(Json::of(&String::from_utf8_lossy(&bytes)));
            }
            if bytes.len() > VALUE_BYTES {
                let limit = VALUE_BYTES >> 20;
                return Err(refuse(format!(
                    "stdout is past the limit of {limit} MiB, so the program was stopped; take it with `as: file`"
                )));
            }
            self.tail.push(&bytes[bytes.len() - length..]);
            step.reserve(COPIES_OF_TEXT * size).await?;
        }
        let mut file = step.files().create("application/octet-stream");
        loop {
            file.write(&bytes).await.map_err(engine_failure)?;
            bytes.clear();
            if self.read(&mut bytes).await?.is_empty() {
                return Ok(Json::of(&file.finish().await.map_err(engine_failure)?));
            }
        }
    }

    /// Only the end of a long log is kept, since it should not fail its program.
    pub async fn into_log(mut self, step: &StepContext) -> Result<String, StepError> {
        let mut bytes = Vec::new();
        while let chunk @ [_, ..] = self.read(&mut bytes).await? {
            self.tail.push(chunk);
            if bytes.len() > 3 * LOG_BYTES {
                bytes.drain(..LOG_BYTES);
            }
        }
        // It is masked before its last cut, which could halve a credential.
        let text = step.masked(&String::from_utf8_lossy(&bytes));
        if text.len() > LOG_BYTES {
            step.warn("output_cut", "`stderr` holds only the last 1 MiB; let the program write its log to a file");
        } else if str::from_utf8(&bytes).is_err() {
            step.warn(
                LOSSY_TEXT,
                "`stderr` is not UTF-8, so some of it was replaced; set the program's locale in `env`",
            );
        }
        Ok(text[text.ceil_char_boundary(text.len().saturating_sub(LOG_BYTES))..].into())
    }
}
