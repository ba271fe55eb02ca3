//! Reads the body of a reply: unpacked, within its limit, and into memory or into a file.

use std::io;
use std::pin::Pin;

use arcrun_core::internal::VALUE_BYTES;
use arcrun_core::{FileWriter, StepContext, StepError};
use async_compression::tokio::bufread::{BrotliDecoder, DeflateDecoder, GzipDecoder, ZlibDecoder, ZstdDecoder};
use encoding_rs::{Decoder, DecoderResult};
use futures_util::TryStreamExt;
use reqwest::{Response, StatusCode, header};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, BufReader};
use tokio_util::io::StreamReader;

use super::headers;
use super::reply::Reply;
use super::request::{Receive, Request, host_of, not_completed};
use super::time_limit::TimeLimit;
use crate::file_values::BYTES_FOR_A_FILE;
use crate::support::{engine_failure, growth_as_json, refuse};

/// As bytes, as text and as JSON, and then in an output that holds two of those.
const COPIES_OF_A_REPLY: usize = 6;

type Source = Pin<Box<dyn AsyncBufRead + Send>>;

pub(super) async fn receive(
    mut response: Response,
    request: &Request,
    time: &mut TimeLimit,
    step: &StepContext,
) -> Result<Reply, StepError> {
    let mut reply = Reply::new(request, response.status(), std::mem::take(response.headers_mut()));
    // A part of what was packed cannot be unpacked.
    let codings = reply.headers.get_all(header::CONTENT_ENCODING).iter().map(headers::text);
    let codings = Vec::from_iter(codings.filter(|_| reply.status != StatusCode::PARTIAL_CONTENT)).join(",");
    let broken = |error: io::Error| match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(error) => not_completed(&request.url, error),
        None => StepError::new(format!(
            "the reply of {} is not the {codings} that it claims to be: {error}; check the service, then retry",
            host_of(&request.url)
        )),
    };
    // The body of a failure is a message to read.
    let wanted = if reply.status.as_u16() < 400 { request.receive } else { Receive::Bytes };
    let mut text_check = reply.text_check().filter(|_| wanted == Receive::TextOrFile);
    let length = response.content_length().unwrap_or_default();
    let mut file = None;
    if wanted == Receive::File {
        file = Some(start_file(&mut reply, length, step).await?);
    }
    let mut source = time.run(async { unpacked(response, &codings).await.map_err(broken) }).await?;
    loop {
        let chunk = time.run(async { source.fill_buf().await.map_err(broken) }).await?;
        if text_check.take_if(|check| !is_valid(check, chunk)).is_some() {
            file = Some(start_file(&mut reply, length, step).await?);
        }
        match &mut file {
            _ if chunk.is_empty() => break,
            Some(file) => {
                file.write(chunk).await.map_err(engine_failure)?;
                time.progress.note();
            }
            None if reply.body.len() + chunk.len() > VALUE_BYTES => {
                let (host, limit) = (host_of(&request.url), VALUE_BYTES >> 20);
                return Err(refuse(format!(
                    "the reply of {host} is past the limit of {limit} MiB; ask for less at a time, or take it with `as: file`"
                )));
            }
            None => {
                step.reserve(COPIES_OF_A_REPLY * (chunk.len() + growth_as_json(chunk))).await?;
                reply.body.extend_from_slice(chunk);
            }
        }
        let taken = chunk.len();
        source.consume(taken);
    }
    if let Some(file) = file {
        let name = headers::file_name(&reply.headers, &reply.url);
        reply.file = Some(file.finish().await.map_err(engine_failure)?.named(name));
    }
    Ok(reply)
}

/// It takes over the bytes that have come so far.
async fn start_file(reply: &mut Reply, length: u64, step: &StepContext) -> Result<FileWriter, StepError> {
    step.files().check_size(length).map_err(engine_failure)?;
    step.reserve(BYTES_FOR_A_FILE).await?;
    let mut file = step.files().create(reply.header(header::CONTENT_TYPE).unwrap_or("application/octet-stream"));
    file.write(&std::mem::take(&mut reply.body)).await.map_err(engine_failure)?;
    Ok(file)
}

/// Whether the text is still valid with these bytes. None are its end.
fn is_valid(decoder: &mut Decoder, mut bytes: &[u8]) -> bool {
    let is_last = bytes.is_empty();
    loop {
        match decoder.decode_to_utf8_without_replacement(bytes, &mut [0; 4096], is_last) {
            (DecoderResult::OutputFull, read, _) => bytes = &bytes[read..],
            (result, ..) => return result == DecoderResult::InputEmpty,
        }
    }
}

/// The client's own decoding would ask for compression, and would change the reply's headers.
async fn unpacked(response: Response, codings: &str) -> io::Result<Source> {
    fn buffered(decoder: impl AsyncRead + Send + 'static) -> Source {
        Box::pin(BufReader::with_capacity(64 << 10, decoder))
    }
    let mut source: Source = Box::pin(StreamReader::new(response.bytes_stream().map_err(io::Error::other)));
    // Each decoder takes memory, and no real service stacks more.
    for coding in codings.rsplit(',').map(str::trim).filter(|coding| !coding.is_empty()).take(4) {
        // The reply to a HEAD names a coding too.
        let Some(&first) = source.fill_buf().await?.first() else { break };
        source = match &*coding.to_ascii_lowercase() {
            "gzip" | "x-gzip" => {
                let mut decoder = GzipDecoder::new(source);
                decoder.multiple_members(true);
                buffered(decoder)
            }
            // It stands for zlib's format, but some servers leave out zlib's header.
            "deflate" if first & 0x0f == 8 => buffered(ZlibDecoder::new(source)),
            "deflate" => buffered(DeflateDecoder::new(source)),
            "br" => buffered(BrotliDecoder::new(source)),
            "zstd" => {
                let mut decoder = ZstdDecoder::new(source);
                decoder.multiple_members(true);
                buffered(decoder)
            }
            _ => source,
        };
    }
    Ok(source)
}
