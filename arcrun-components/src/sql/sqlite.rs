//! `sql` on a SQLite file. Each step opens it anew, which is cheap, and leaves no setting behind for the next.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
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
use super::statements::split;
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

const OTHER_FILE: &str =
    "the query is not allowed to reach more than the file in `url`; remove `ATTACH`, `VACUUM INTO` or the pragma";
const KEYS_STAY_ON: &str = "foreign keys cannot be turned off in a transaction; write `pragma defer_foreign_keys = on` to check them at its end";

/// What a connection shares with its authorizer.
#[derive(Default)]
struct Guard {
    is_users_turn: AtomicBool,
    refusal: OnceLock<&'static str>,
}

/// SQLite's own waiting is not fair, so one of several steps that write at once could wait until all others are done.
#[derive(Default)]
pub(super) struct Turns(Mutex<HashMap<PathBuf, Arc<RwLock<()>>>>);

impl Turns {
    pub async fn run(&self, path: PathBuf, query: Query, step: StepContext) -> Result<Json, StepError> {
        let is_alone = !query.needs_transaction()
            && matches!(split(&query.text).as_deref(), Ok([only]) if WITHOUT_TRANSACTION.contains(&&*only.first_word));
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
            let guard = Arc::new(Guard::default());
            run(&path, &query, is_alone, &guard, &own_step)
                .map_err(|error| guard.refusal.get().map_or(error, |why| refuse(*why)))
        });
        step.holding_up_others(ran).await
    }
}

fn run(path: &Path, query: &Query, is_alone: bool, guard: &Arc<Guard>, step: &StepContext) -> Result<Json, StepError> {
    let own = |error| failure(&error, "");
    let connection = open(path, guard.clone(), step.clone()).map_err(own)?;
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
    guard.is_users_turn.store(!is_alone, Relaxed);
    let data = run_statements(&connection, query, step)?;
    guard.is_users_turn.store(false, Relaxed);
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
fn open(path: &Path, guard: Arc<Guard>, step: StepContext) -> rusqlite::Result<Connection> {
    // If this fails, opening says why.
    let _ = path.parent().map(std::fs::create_dir_all);
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, 2 * VALUE_BYTES as i32)?;
    connection.progress_handler(10_000, Some(move || step.is_cancelled()))?;
    connection.authorizer(Some(move |asked: AuthContext<'_>| {
        let is_in_transaction = guard.is_users_turn.load(Relaxed);
        let is_one_of = |word: &str, words: &[&str]| words.iter().any(|other| other.eq_ignore_ascii_case(word));
        let refusal = match asked.action {
            // `VACUUM` attaches a file with no name, and `VACUUM INTO` one with a name.
            AuthAction::Attach { filename } if !filename.is_empty() => OTHER_FILE,
            AuthAction::Pragma { pragma_name, .. } if is_one_of(pragma_name, &BARRED_PRAGMAS) => OTHER_FILE,
            // SQLite would ignore it, and a dropped table would then take its children's rows along.
            AuthAction::Pragma { pragma_name, pragma_value: Some(value) }
                if is_in_transaction
                    && is_one_of(pragma_name, &["foreign_keys"])
                    && !is_one_of(value, &["1", "on", "true", "yes"]) =>
            {
                KEYS_STAY_ON
            }
            AuthAction::Transaction { .. } if is_in_transaction => OWN_TRANSACTION,
            // Such as an `ATTACH` whose name is computed.
            AuthAction::Unknown { .. } => OTHER_FILE,
            _ => return Authorization::Allow,
        };
        let _ = guard.refusal.set(refusal);
        Authorization::Deny
    }))?;
    Ok(connection)
}

fn run_statements(connection: &Connection, query: &Query, step: &StepContext) -> Result<Json, StepError> {
    let (mut statements, mut returned) = (Batch::new(connection, &query.text), Returned::default());
    while let Some(mut statement) = statements.next().map_err(|error| failure(&error, ""))? {
        for values in query.each_run(statement.parameter_count() > 0) {
            let changes_before = connection.total_changes();
            run_statement(&mut statement, &values, &mut returned, step)?;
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
        _ => refuse(said("correct the query or its values")),
    }
}
