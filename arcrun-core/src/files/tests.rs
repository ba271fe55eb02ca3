use std::sync::Arc;

use super::writer::CHUNK_BYTES;
use super::*;
use crate::base::json::Json;
use crate::base::time::{self, Millis};
use crate::model::{ErrorKind, FileValue, Result};
use crate::store::block_kinds::{FILE, FILE_CHUNK, FILE_HOLD, FILE_UPLOAD};
use crate::store::{Block, BlockQuery, MemoryStore, NewExecution};

const DAY: Millis = 86_400_000;

fn files() -> Files {
    let store = Arc::new(MemoryStore::new());
    Files::new(Store::new(store.clone(), store, "one"), 4 * CHUNK_BYTES as u64, TaskTracker::new())
}

async fn put(files: &Files, bytes: &[u8]) -> Result<FileValue> {
    let mut writer = files.create("application/octet-stream");
    for piece in bytes.chunks(100_001) {
        writer.write(piece).await?;
    }
    writer.finish().await
}

async fn get(files: &Files, file: &FileValue) -> Result<Vec<u8>> {
    let (mut reader, mut bytes) = (files.open(&file.sha256).await?, Vec::new());
    while let Some(chunk) = reader.next_chunk().await? {
        bytes.extend(chunk);
    }
    Ok(bytes)
}

async fn blocks(files: &Files, kind: &str) -> Vec<Block> {
    files.tasks.close();
    files.tasks.wait().await;
    files.store.blocks(&BlockQuery::new(kind, usize::MAX)).await.unwrap()
}

fn random(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}

#[tokio::test]
async fn bytes_come_back_whole_are_kept_once_and_stay_in_their_namespace() {
    for (length, chunks) in [(0, 1), (1, 1), (CHUNK_BYTES, 1), (CHUNK_BYTES + 1, 2), (2 * CHUNK_BYTES, 2)] {
        let (files, bytes) = (files(), random(length));
        let file = put(&files, &bytes).await.unwrap();
        assert_eq!(put(&files, &bytes).await.unwrap(), file);
        assert_eq!((&file.sha256, file.size), (&crate::base::digest::sha256_hex(&bytes), length as u64));
        assert_eq!(blocks(&files, FILE_CHUNK).await.len(), chunks, "{length}");
        assert!(get(&files, &file).await.unwrap() == bytes, "{length}");
        let other = Files { store: files.store.in_namespace("two"), ..files };
        assert_eq!(get(&other, &file).await.unwrap_err().kind(), ErrorKind::NotFound);
    }
}

#[tokio::test]
async fn a_file_past_the_limit_or_with_a_secret_leaves_nothing() {
    let mut secrets = Masks::default();
    secrets.add("key", "made/up-secret");
    let files = files().refusing(secrets);
    assert_eq!(put(&files, &random(4 * CHUNK_BYTES + 1)).await.unwrap_err().kind(), ErrorKind::LimitExceeded);
    for bytes in [
        [&random(2 * CHUNK_BYTES - 5)[..], b"made/up-secret", b"\xff"].concat(),
        [&"é".repeat(CHUNK_BYTES / 2).as_bytes()[5..], br"made\/up-secret"].concat()[1..].to_vec(),
    ] {
        assert!(put(&files, &bytes).await.unwrap_err().message().contains("[credential.key]"));
    }
    assert_eq!((blocks(&files, FILE_CHUNK).await.len(), blocks(&files, FILE_UPLOAD).await.len()), (0, 0));
}

#[tokio::test]
async fn a_changed_or_missing_chunk_is_damage() {
    let files = files();
    let file = put(&files, &random(CHUNK_BYTES + 3)).await.unwrap();
    let last = blocks(&files, FILE_CHUNK).await.pop().unwrap();
    files.store.put_block(Block { content: "AAAA".into(), ..last.clone() }).await.unwrap();
    assert_eq!(get(&files, &file).await.unwrap_err().kind(), ErrorKind::Damaged);
    files.store.delete_block(FILE_CHUNK, &last.id).await.unwrap();
    assert_eq!(get(&files, &file).await.unwrap_err().kind(), ErrorKind::Damaged);
}

#[tokio::test]
async fn a_file_lasts_a_day_and_then_goes_with_its_last_holder() {
    let (files, now) = (files(), time::now());
    let [loose, cached, running] =
        [put(&files, b"a").await, put(&files, b"b").await, put(&files, b"c").await].map(Result::unwrap);
    let mut crashed = files.create("image/png");
    crashed.write(&random(CHUNK_BYTES + 1)).await.unwrap();
    std::mem::forget(crashed);
    files.hold(&[&Json::of(&[&cached])], &Holder::until("cache", now + 3 * DAY)).await.unwrap();
    files.hold(&[&Json::of(&running)], &Holder::execution("x", "first")).await.unwrap();
    let new = NewExecution { key: files.store.key("x"), incarnation: "first".into(), ..NewExecution::default() };
    let claim = files.store.checkpoints().create(new).await.unwrap();

    let left = async |days: f64| {
        files.sweep(now + (days * DAY as f64) as Millis).await.unwrap();
        [get(&files, &loose).await.is_ok(), get(&files, &cached).await.is_ok(), get(&files, &running).await.is_ok()]
    };
    assert_eq!(left(0.99).await, [true, true, true]);
    assert_eq!(left(2.0).await, [false, true, true]);
    assert_eq!(left(4.0).await, [false, false, true]);
    files.store.checkpoints().delete(&claim).await.unwrap();
    assert_eq!(left(4.0).await, [false, false, false]);
    for kind in [FILE, FILE_CHUNK, FILE_HOLD, FILE_UPLOAD] {
        assert_eq!(blocks(&files, kind).await, [], "{kind}");
    }
}
