//! One run of a script: its arguments, in the order in which the script takes them, and its reply.

use std::time::Duration;

use arcrun_core::store::{Claim, Key};
use redis::{FromRedisValue, RedisResult, ToRedisArgs, Value};
use uuid::Uuid;

use super::fault::Fault;
use super::link::Link;
use super::scripts::Script;
use super::shards::Shard;

/// Lua's numbers are exact up to 2^53, which must hold this and the time.
const LONGEST_LEASE_MILLIS: u64 = 1 << 52;

#[derive(Clone)]
pub(super) struct Call {
    script: &'static Script,
    shard: Shard,
    arguments: Vec<Vec<u8>>,
}

/// Equal for calls that ask the same.
pub(super) type CallIdentity = (&'static str, Shard, Vec<Vec<u8>>);

impl Call {
    pub fn new(script: &'static Script, shard: Shard) -> Self {
        Self { script, shard, arguments: Vec::new() }
    }

    /// A list gives one argument for each item, but bytes give one in all.
    pub fn with(mut self, value: impl ToRedisArgs) -> Self {
        value.write_redis_args(&mut self.arguments);
        self
    }

    pub fn with_optional(self, value: Option<impl ToRedisArgs>) -> Self {
        match value {
            Some(value) => self.with(true).with(value),
            None => self.with(false).with(""),
        }
    }

    pub fn with_key(self, key: &Key) -> Self {
        self.with(&key.namespace).with(&key.id)
    }

    pub fn with_claim(self, claim: &Claim) -> Self {
        self.with_key(&claim.key).with(&claim.incarnation).with(claim.token)
    }

    pub fn with_lease(self, lease: Duration) -> Self {
        self.with(u64::try_from(lease.as_millis()).unwrap_or(u64::MAX).min(LONGEST_LEASE_MILLIS))
    }

    pub fn identity(&self) -> CallIdentity {
        (&self.script.hash, self.shard, self.arguments.clone())
    }

    /// `request` lets a script that runs twice know that it did.
    pub async fn send(&self, link: &Link, request: Uuid) -> RedisResult<Value> {
        let prefix = self.shard.prefix();
        let command = |name, script: &str| {
            let mut command = redis::cmd(name);
            // Scripts find most of their keys as they go. Neither of these two ever exists, so while the slot moves
            // between nodes Redis answers TRYAGAIN, and never runs a script on half of the shard.
            command.arg(script).arg(2).arg(&prefix).arg(format!("{prefix}absent"));
            command.arg(request.simple().to_string()).arg(&self.arguments);
            command
        };
        match link.send(&command("EVALSHA", &self.script.hash)).await {
            Err(error) if error.code() == Some("NOSCRIPT") => link.send(&command("EVAL", &self.script.code)).await,
            reply => reply,
        }
    }
}

/// The values of a reply, to take in turn.
pub(super) struct Row(std::vec::IntoIter<Value>);

impl Row {
    pub fn of(reply: Value) -> Result<Self, Fault> {
        match reply {
            Value::Array(values) => Ok(Self(values.into_iter())),
            _ => Err(Fault::Damaged("a reply is not a list".into())),
        }
    }

    pub fn take<T: FromRedisValue>(&mut self) -> Result<T, Fault> {
        value(self.0.next().unwrap_or(Value::Nil))
    }

    pub fn take_bytes(&mut self) -> Result<arcrun_core::store::Bytes, Fault> {
        self.take::<Vec<u8>>().map(Into::into)
    }
}

pub(super) fn value<T: FromRedisValue>(reply: Value) -> Result<T, Fault> {
    Ok(T::from_redis_value(reply)?)
}

pub(super) fn nothing(_: Value) -> Result<(), Fault> {
    Ok(())
}

pub(super) fn optional<T>(reply: Value, read: impl FnOnce(Row) -> Result<T, Fault>) -> Result<Option<T>, Fault> {
    if reply == Value::Nil { Ok(None) } else { read(Row::of(reply)?).map(Some) }
}

pub(super) fn rows<T>(reply: Value, read: impl Fn(Row) -> Result<T, Fault>) -> Result<Vec<T>, Fault> {
    Row::of(reply)?.0.map(|row| read(Row::of(row)?)).collect()
}

pub(super) fn read_claim(mut row: Row) -> Result<Claim, Fault> {
    let key = Key::new(row.take::<String>()?, row.take::<String>()?);
    let mut claim = Claim::new(key, row.take::<String>()?, row.take()?);
    claim.follows_crash = row.take()?;
    Ok(claim)
}
