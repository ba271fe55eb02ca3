//! Group commit: the writes that come while one statement is under way are the next statement.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::sync::Arc;

use arcrun_core::store::{StoreError, StoreResult};
use tokio::sync::{mpsc, oneshot};
use tokio_postgres::types::{ToSql, Type};

use super::connections::Connections;
use super::fault::Fault;
use super::values::Arguments;

/// PostgreSQL takes 1,664 columns in a statement.
const MOST_CALLS: usize = 128;
const MOST_BYTES: usize = 8 << 20;

/// What a function gives after its `ok`.
pub(super) type Fields = Vec<Vec<u8>>;

/// Calls of functions, of which all happen or none. Its result is that of the last.
pub(super) struct Write {
    pub calls: Vec<(&'static str, Arguments)>,
    /// Every process locks rows in the order of this, so no two statements wait for each other.
    pub row: [u8; 32],
    pub shelves: BTreeSet<i64>,
}

type Waiting = (Write, oneshot::Sender<StoreResult<Fields>>);

pub(super) struct Writer(mpsc::UnboundedSender<Waiting>);

impl Writer {
    pub fn start(connections: Arc<Connections>) -> Self {
        let (sender, mut queue) = mpsc::unbounded_channel::<Waiting>();
        tokio::spawn(async move {
            while let Some(first) = queue.recv().await {
                let (mut calls, mut bytes, mut batch) = (first.0.calls.len(), first.0.bytes(), vec![first]);
                while calls < MOST_CALLS
                    && bytes < MOST_BYTES
                    && let Ok(next) = queue.try_recv()
                {
                    (calls, bytes) = (calls + next.0.calls.len(), bytes + next.0.bytes());
                    batch.push(next);
                }
                batch.sort_by_key(|(write, _)| write.row);
                write_batch(&connections, batch).await;
            }
        });
        Self(sender)
    }

    pub async fn write(&self, write: Write) -> StoreResult<Fields> {
        let (reply, replied) = oneshot::channel();
        let _ = self.0.send((write, reply));
        replied.await.unwrap_or_else(|_| Err(StoreError::Unusable("the store's Tokio runtime has ended".into())))
    }
}

impl Write {
    fn bytes(&self) -> usize {
        self.calls.iter().map(|(_, arguments)| arguments.bytes).sum()
    }
}

async fn write_batch(connections: &Connections, batch: Vec<Waiting>) {
    let (writes, replies): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
    let results = match run(connections, &writes).await {
        Ok(results) => results,
        // One write must not fail the others.
        Err(fault) if fault.is_refusal() && writes.len() > 1 => {
            let mut results = Vec::new();
            for alone in writes.chunks(1) {
                let failed = |fault: Fault| vec![Err(fault.at(&connections.address.shown))];
                results.extend(run(connections, alone).await.unwrap_or_else(failed));
            }
            results
        }
        Err(fault) => vec![Err(fault.at(&connections.address.shown)); writes.len()],
    };
    replies.into_iter().zip(results).for_each(|(reply, result)| _ = reply.send(result));
}

async fn run(connections: &Connections, writes: &[Write]) -> Result<Vec<StoreResult<Fields>>, Fault> {
    let shelves = Vec::from_iter(writes.iter().flat_map(|write| &write.shelves).collect::<BTreeSet<_>>());
    let (mut sql, mut values) = (String::from("SELECT "), Vec::<(&(dyn ToSql + Sync), Type)>::new());
    if !shelves.is_empty() {
        sql += "arcrun.lock_shelves($1),";
        values.push((&shelves, Type::INT8_ARRAY));
    }
    for (function, arguments) in writes.iter().flat_map(|write| &write.calls) {
        let _ = write!(sql, "arcrun.{function}(");
        for value in arguments.typed() {
            values.push(value);
            let _ = write!(sql, "${},", values.len());
        }
        sql.pop();
        sql += "),";
    }
    sql.pop();
    let row = connections.query(&sql, &values).await?.pop().ok_or(Fault::TimedOut)?;
    let mut columns = usize::from(!shelves.is_empty());
    let result_of = |write: &Write| {
        columns += write.calls.len();
        Ok(outcome(row.try_get(columns - 1)?))
    };
    writes.iter().map(result_of).collect()
}

fn outcome(reply: Fields) -> StoreResult<Fields> {
    let mut fields = reply.into_iter();
    Err(match fields.next().as_deref() {
        Some(b"ok") => return Ok(fields.collect()),
        Some(b"exists") => StoreError::Exists,
        Some(b"owned") => StoreError::Owned,
        Some(b"messages_waiting") => StoreError::MessagesWaiting,
        Some(b"not_found") => StoreError::NotFound,
        _ => StoreError::Fenced,
    })
}
