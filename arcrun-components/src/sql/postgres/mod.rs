//! `sql` on a PostgreSQL server.

mod fault;
mod pools;
mod store_guard;
mod values;

use std::pin::pin;

use arcrun_core::internal::Json;
use arcrun_core::{StepContext, StepError};
use futures_util::TryStreamExt;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Error};

use super::query::{OWN_TRANSACTION, Query, Returned, column_names, earlier_result};
use super::statements::{self, Statement};
use crate::settings::Settings;
use crate::support::refuse;
use fault::{Fault, failure};
pub(super) use pools::Pools;
use store_guard::StoreGuard;

const TRANSACTION_WORDS: [&str; 6] = ["abort", "begin", "commit", "end", "rollback", "start"];
const CREATE_STEPS: &str = "create table if not exists arcrun_steps \
    (key text primary key, result text not null, created_at timestamptz not null default now())";

pub(super) async fn run(
    pools: &Pools,
    settings: &Settings,
    url: &str,
    query: &Query,
    step: &StepContext,
) -> Result<Json, StepError> {
    let statements = statements::split(&query.text).map_err(refuse)?;
    if statements.iter().any(|statement| TRANSACTION_WORDS.contains(&&*statement.first_word)) {
        return Err(refuse(OWN_TRANSACTION));
    }
    if statements.iter().any(|statement| statement.first_word == "copy" && statement.names_a_stream) {
        return Err(refuse("`COPY` cannot use STDIN or STDOUT here; use `select`, or `insert` with `rows`"));
    }
    let connection = pools.connect(settings, url, step).await?;
    // Other steps may hold memory while they wait for a connection, or for this one's locks.
    let ran = step.holding_up_others(async {
        match in_transaction(&connection, &statements, query, step).await {
            // Such as `VACUUM`, `CREATE INDEX CONCURRENTLY`, or a procedure that commits.
            Err(Fault::Server(error, _))
                if statements.len() == 1
                    && !query.needs_transaction()
                    && [Some(&SqlState::ACTIVE_SQL_TRANSACTION), Some(&SqlState::INVALID_TRANSACTION_TERMINATION)]
                        .contains(&error.code()) =>
            {
                connection.batch_execute("rollback").await?;
                run_statements(&connection, &statements, query, step).await
            }
            ran => ran,
        }
    });
    let data = ran.await.map_err(failure)?;
    connection.release();
    Ok(data)
}

async fn in_transaction(
    client: &Client,
    statements: &[Statement],
    query: &Query,
    step: &StepContext,
) -> Result<Json, Fault> {
    // Before the transaction, whose first statement may be a `SET TRANSACTION`.
    let guard = StoreGuard::new(client, step).await?;
    client.batch_execute("begin").await?;
    let data = match &query.once_key {
        None => run_statements(client, statements, query, step).await?,
        Some(key) if claim(client, key).await? => {
            let data = run_statements(client, statements, query, step).await?;
            let result = data.to_string();
            client
                .execute_typed(
                    "update arcrun_steps set result = $2 where key = $1",
                    &[(key, Type::TEXT), (&result, Type::TEXT)],
                )
                .await?;
            data
        }
        Some(key) => {
            let row =
                client.query_typed_one("select result from arcrun_steps where key = $1", &[(key, Type::TEXT)]).await?;
            earlier_result(row.try_get(0)?, step)?
        }
    };
    guard.check(client).await?;
    client.batch_execute("commit").await?;
    Ok(data)
}

/// Whether no earlier call has this key. It waits for one that is still in flight, as after a crash.
async fn claim(client: &Client, key: &str) -> Result<bool, Error> {
    let insert = async || {
        let statement = "insert into arcrun_steps (key, result) values ($1, '') on conflict do nothing";
        Ok(client.execute_typed(statement, &[(&key, Type::TEXT)]).await? == 1)
    };
    match insert().await {
        // Only now, since a user who may not create tables is refused even if it exists.
        Err::<_, Error>(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => {
            // Without the lock, all but one of those who create it at once would fail.
            let create = format!(
                "rollback; begin; select pg_advisory_xact_lock(hashtext('arcrun_steps')); {CREATE_STEPS}; commit; begin"
            );
            client.batch_execute(&create).await?;
            insert().await
        }
        claimed => claimed,
    }
}

async fn run_statements(
    client: &Client,
    statements: &[Statement],
    query: &Query,
    step: &StepContext,
) -> Result<Json, Fault> {
    let mut returned = Returned::default();
    for statement in statements {
        // Only now, since it may need a table that the one before makes.
        let ready = &client.prepare(&statement.text).await?;
        let columns = &column_names(ready.columns().iter().map(|column| column.name()))?;
        for values in query.each_run(!statement.names.is_empty()) {
            let (failed, mut bound, mut rows) = (|error| Fault::Server(error, values.place()), Vec::new(), Vec::new());
            for (name, kind) in statement.names.iter().zip(ready.params()) {
                bound.push(values::to_sql(name, &values.get(name)?, kind, step).await?);
            }
            let mut stream = pin!(client.query_raw(ready, bound).await.map_err(failed)?);
            while let Some(row) = stream.try_next().await.map_err(failed)? {
                returned.grow(row.raw_size_bytes() + columns.iter().map(String::len).sum::<usize>(), step).await?;
                rows.push(row);
            }
            returned.count += if columns.is_empty() { stream.rows_affected().unwrap_or(0) } else { rows.len() as u64 };
            // Only now, since reading a cell may take a query of its own.
            for row in rows {
                returned.push(columns, values::cells(&row, client, step).await?);
            }
        }
    }
    Ok(returned.into_json()?)
}
