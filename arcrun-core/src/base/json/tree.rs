//! Builds trees from JSON text, and all the large ones on one thread.
//!
//! glibc gives threads heaps of their own, and seldom shrinks one that has held millions of small blocks. If each thread built
//! its own large trees, each would keep that much memory, however strictly they took turns.

use std::sync::LazyLock;
use std::sync::mpsc::{Sender, channel};

use bytes::Bytes;
use serde_json::Value;

use super::scan;

/// No shorter text can give a large tree.
const FROM_TEXT_BYTES: usize = 16 << 10;
const LARGE_BYTES: usize = 4 << 20;

static BUILDER: LazyLock<Sender<(Bytes, Sender<Value>)>> = LazyLock::new(|| {
    let (builder, orders) = channel::<(Bytes, Sender<Value>)>();
    let work = move || orders.into_iter().for_each(|(text, reply)| _ = reply.send(parse(&text)));
    // If it cannot start, orders cannot be sent, and their callers build the trees.
    let _ = std::thread::Builder::new().name("arcrun-trees".into()).spawn(work);
    builder
});

pub(super) fn build(text: &Bytes) -> Value {
    if text.len() < FROM_TEXT_BYTES || scan::parsed_size(text) < LARGE_BYTES {
        return parse(text);
    }
    let (reply, built) = channel();
    BUILDER.send((text.clone(), reply)).ok().and_then(|()| built.recv().ok()).unwrap_or_else(|| parse(text))
}

fn parse(text: &[u8]) -> Value {
    super::parse_unchecked(text).unwrap_or_default()
}
