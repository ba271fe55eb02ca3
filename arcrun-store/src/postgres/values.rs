//! The arguments of a statement, and the hashes that rows are found by. The hashes are part of the stored format.

use std::time::Duration;

use arcrun_core::store::{Claim, Key};
use sha2::{Digest, Sha256};
use tokio_postgres::Row;
use tokio_postgres::types::{ToSql, Type};

use super::fault::Fault;

/// With the time added, it still fits a `bigint`.
const LONGEST_LEASE_MILLIS: i64 = 1 << 60;

#[derive(Default)]
pub(super) struct Arguments {
    values: Vec<(Box<dyn ToSql + Send + Sync>, Type)>,
    /// Of its texts, roughly.
    pub bytes: usize,
}

impl Arguments {
    pub fn with(mut self, value: impl ToSql + Send + Sync + 'static, kind: Type) -> Self {
        self.values.push((Box::new(value), kind));
        self
    }

    pub fn bytes(self, value: impl Into<Vec<u8>>) -> Self {
        self.optional(Some(value))
    }

    pub fn optional(mut self, value: Option<impl Into<Vec<u8>>>) -> Self {
        let value: Option<Vec<u8>> = value.map(Into::into);
        self.bytes += value.as_ref().map_or(0, Vec::len);
        self.with(value, Type::BYTEA)
    }

    pub fn list(self, values: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Self {
        self.optional_list(Some(values))
    }

    pub fn optional_list(mut self, values: Option<impl IntoIterator<Item = impl Into<Vec<u8>>>>) -> Self {
        let values: Option<Vec<Vec<u8>>> = values.map(|values| values.into_iter().map(Into::into).collect());
        self.bytes += values.iter().flatten().map(Vec::len).sum::<usize>();
        self.with(values, Type::BYTEA_ARRAY)
    }

    pub fn number(self, value: impl Into<Option<i64>>) -> Self {
        self.with(value.into(), Type::INT8)
    }

    pub fn key(self, key: &Key) -> Self {
        self.bytes(hash(&[&key.namespace, &key.id]))
    }

    pub fn claim(self, claim: &Claim) -> Self {
        self.key(&claim.key).bytes(&*claim.incarnation).number(signed(claim.token))
    }

    pub fn lease(self, lease: Duration) -> Self {
        self.number(signed(lease.as_millis()).min(LONGEST_LEASE_MILLIS))
    }

    pub fn typed(&self) -> impl Iterator<Item = (&(dyn ToSql + Sync), Type)> {
        self.values.iter().map(|(value, kind)| (&**value as _, kind.clone()))
    }
}

pub(super) fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

pub(super) fn hash(texts: &[impl AsRef<str>]) -> [u8; 32] {
    let with_length =
        |hasher: Sha256, text: &str| hasher.chain_update((text.len() as u64).to_be_bytes()).chain_update(text);
    texts.iter().map(AsRef::as_ref).fold(Sha256::new(), with_length).finalize().into()
}

pub(super) fn short_hash(texts: &[&str]) -> i64 {
    i64::from_be_bytes(hash(texts).first_chunk().copied().unwrap_or_default())
}

/// The start of the lanes of every namespace, of one, or of one workflow in it.
pub(super) fn lane_prefix(namespace: Option<&str>, workflow: Option<&str>) -> Vec<u8> {
    let names = [namespace, workflow].into_iter().map_while(|name| name);
    names.flat_map(|name| hash(&[name]).into_iter().take(16)).collect()
}

pub(super) fn text(bytes: Vec<u8>) -> Result<String, Fault> {
    String::from_utf8(bytes).map_err(|_| Fault::Damaged("a text is not UTF-8".into()))
}

pub(super) fn text_at(row: &Row, column: usize) -> Result<String, Fault> {
    text(row.try_get(column)?)
}

pub(super) fn count_at(row: &Row, column: usize) -> Result<u64, Fault> {
    Ok(row.try_get::<_, i64>(column)?.unsigned_abs())
}
