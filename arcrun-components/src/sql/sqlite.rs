//! `sql` on a SQLite file. Each step opens it anew, which is cheap, and leaves no setting behind for the next.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use arcrun_core::internal::{Json, Kind, VALUE_BYTES, cut};
use arcrun_core::{FileValue, StepContext, StepError};
use parking_lot::Mutex;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Batch, Connection, Error, ErrorCode, OptionalExtension, Statement};
use tokio::runtime::Handle;
use tokio::sync::RwLock;

use super::query::{OWN_TRANSACTION, Query, Returned, Values, column_names, earlier_result, file_of};
use crate::file_values::bytes_of;
use crate::support::{blocking, refuse};

const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
/// These reach other folders, or the whole process and so the store.
const BARRED_PRAGMAS: [&str; 4] =
    ["data_store_directory", "hard_heap_limit", "soft_heap_limit", "temp_store_directory"];
/// Alone, these need no lock for writing, or cannot run in a transaction.
const WITHOUT_TRANSACTION: [&str; 4] = ["explain", "pragma", "select", "vacuum"];
const CREATE_STEPS: &str = "create table if not exists arcrun_steps \
    (key text primary key, result text not null, created_at text not null default current_timestamp)";

/// SQLite's own waiting is not fair, so one of several steps that write at once could wait until all others are done.
#[derive(Default)]
pub(super) struct Turns(Mutex<HashMap<PathBuf, Arc<RwLock<()>>>>);

impl Turns {
    pub async fn run(&self, path: PathBuf, query: Query, step: StepContext) -> Result<Json, StepError> {
        let text = query.text.trim().trim_end_matches(';').to_lowercase();
        let is_alone =
            query.runs_once() && !text.contains(';') && WITHOUT_TRANSACTION.iter().any(|word| text.starts_with(word));
        let lock = {
            let mut locks = self.0.lock();
            locks.retain(|_, lock| Arc::strong_count(lock) > 1);
            locks.entry(path.clone()).or_default().clone()
        };
        let turn =
            if is_alone { (Some(lock.read_owned().await), None) } else { (None, Some(lock.write_owned().await)) };
        let own_step = step.clone();
        let ran = blocking(move || {
            let _turn = turn;
            run(&path, &query, is_alone, &own_step)
        });
        step.holding_up_others(ran).await
    }
}

fn run(path: &Path, query: &Query, is_alone: bool, step: &StepContext) -> Result<Json, StepError> {
    let own = |error| failure(&error, "");
    let is_users_turn = Arc::new(AtomicBool::new(false));
    let connection = open(path, is_users_turn.clone(), step.clone()).map_err(own)?;
    if !is_alone {
        connection.execute_batch("begin immediate").map_err(own)?;
    }
    if let Some(key) = &query.once_key {
        connection.execute_batch(CREATE_STEPS).map_err(own)?;
        let stored = connection
            .query_row("select result from arcrun_steps where key = ?1", [key], |row| row.get::<_, String>(0));
        if let Some(stored) = stored.optional().map_err(own)? {
            return earlier_result(&stored, step);
        }
    }
    is_users_turn.store(!is_alone, Relaxed);
    let data = run_statements(&connection, query, step)?;
    is_users_turn.store(false, Relaxed);
    if let Some(key) = &query.once_key {
        connection
            .execute("insert into arcrun_steps (key, result) values (?1, ?2)", [key, &data.to_string()])
            .map_err(own)?;
    }
    if step.is_cancelled() {
        return Err(refuse("the step was cancelled"));
    }
    if !is_alone {
        connection.execute_batch("commit").map_err(own)?;
    }
    Ok(data)
}

/// Closing it takes back whatever is not committed.
fn open(path: &Path, is_users_turn: Arc<AtomicBool>, step: StepContext) -> rusqlite::Result<Connection> {
    // If this fails, opening says why.
    let _ = path.parent().map(std::fs::create_dir_all);
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, 2 * VALUE_BYTES as i32)?;
    connection.progress_handler(10_000, Some(move || step.is_cancelled()))?;
    connection.authorizer(Some(move |asked: AuthContext<'_>| {
        let is_barred = match asked.action {
            // `VACUUM` attaches a file with no name, and `VACUUM INTO` one with a name.
            AuthAction::Attach { filename } => !filename.is_empty(),
            AuthAction::Pragma { pragma_name, .. } => BARRED_PRAGMAS.contains(&&*pragma_name.to_lowercase()),
            AuthAction::Transaction { .. } => is_users_turn.load(Relaxed),
            // Such as an `ATTACH` whose name is computed.
            AuthAction::Unknown { .. } => true,
            _ => false,
        };
        if is_barred { Authorization::Deny } else { Authorization::Allow }
    }))?;
    Ok(connection)
}

fn run_statements(connection: &Connection, query: &Query, step: &StepContext) -> Result<Json, StepError> {
    // Each is prepared at its first turn, since it may need a table that the one before makes.
    let (mut unprepared, mut statements, mut returned) =
        (Batch::new(connection, &query.text), Vec::new(), Returned::default());
    for values in query.each_run() {
        for at in 0.. {
            if at == statements.len() {
                statements.extend(unprepared.next().map_err(|error| failure(&error, ""))?);
            }
            let Some(statement) = statements.get_mut(at) else { break };
            let changes_before = connection.total_changes();
            run_statement(statement, &values, &mut returned, step)?;
            // `changes` keeps its value through a statement that changes no row.
            if statement.column_count() == 0 && connection.total_changes() > changes_before {
                returned.count += connection.changes();
            }
        }
    }
    returned.into_json()
}

fn run_statement(
    statement: &mut Statement<'_>,
    values: &Values<'_>,
    returned: &mut Returned,
    step: &StepContext,
) -> Result<(), StepError> {
    let failed = |error| failure(&error, &values.place());
    for at in 1..=statement.parameter_count() {
        let name = statement.parameter_name(at).and_then(|name| name.strip_prefix(':'));
        let name = name.ok_or_else(|| refuse("`query` has a value with no name; write each as `:name`"))?;
        statement.raw_bind_parameter(at, to_sql(name, &values.get(name)?, step)?).map_err(failed)?;
    }
    let columns = column_names(statement.column_names())?;
    let holds_json =
        |column: rusqlite::Column<'_>| column.decl_type().is_some_and(|kind| kind.to_lowercase().starts_with("json"));
    let are_json = Vec::from_iter(statement.columns().map(holds_json));
    let mut rows = statement.raw_query();
    while let Some(row) = rows.next().map_err(failed)? {
        let mut cells = Vec::new();
        for (at, name) in columns.iter().enumerate() {
            let cell = from_sql(row.get_ref(at).map_err(failed)?, are_json[at], step)?;
            Handle::current().block_on(returned.grow(name.len() + cell.text().len() + 4, step))?;
            cells.push(cell);
        }
        returned.push(&columns, cells);
        returned.count += 1;
    }
    Ok(())
}

fn to_sql(name: &str, value: &Json, step: &StepContext) -> Result<Value, StepError> {
    if let Some(file) = FileValue::of(value) {
        return Handle::current().block_on(bytes_of(&file, step)).map(Value::Blob);
    }
    let text = value.as_text();
    Ok(match value.kind() {
        Kind::Null => Value::Null,
        Kind::Number if text.contains(['.', 'e', 'E']) => Value::Real(text.parse()?),
        Kind::Number => Value::Integer(text.parse().map_err(|_| {
            let digits = cut(&text, 50);
            refuse(format!("`{name}` is {digits}, past SQLite's 64 bits; pass it as text, with the filter `| json`, to a column of text"))
        })?),
        _ => value.as_bool().map_or_else(|| Value::Text(text.into()), Value::from),
    })
}

fn from_sql(value: ValueRef<'_>, is_json: bool, step: &StepContext) -> Result<Json, StepError> {
    Ok(match value {
        ValueRef::Null => Json::default(),
        ValueRef::Integer(number) => Json::of(&number),
        ValueRef::Real(number) if number.is_finite() => Json::of(&number),
        ValueRef::Real(number) => Json::of(if number > 0.0 { "Infinity" } else { "-Infinity" }),
        ValueRef::Text(bytes) if let Ok(text) = str::from_utf8(bytes) => {
            is_json.then(|| Json::parse(text).ok()).flatten().unwrap_or_else(|| Json::of(text))
        }
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Handle::current().block_on(file_of(bytes, step))?,
    })
}

fn failure(error: &Error, place: &str) -> StepError {
    let (code, cause) = match error {
        Error::SqlInputError { error, msg, .. } => (Some(error.code), msg.clone()),
        other => (other.sqlite_error_code(), other.to_string()),
    };
    let said = |fix: &str| format!("SQLite refused the query{place}: {cause}; {fix}");
    match code {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            StepError::new(said("retry when its other writer is done"))
        }
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
            StepError::new(said("check the disk, then retry")).outcome_unknown()
        }
        Some(ErrorCode::CannotOpen | ErrorCode::NotADatabase | ErrorCode::ReadOnly) => {
            refuse(said("check the file in `url`"))
        }
        Some(ErrorCode::AuthorizationForStatementDenied) => refuse(format!(
            "the query is not allowed: it may reach only the file in `url`, so remove `ATTACH`, `VACUUM INTO` or the pragma; or {OWN_TRANSACTION}"
        )),
        _ => refuse(said("correct the query or its values")),
    }
}
