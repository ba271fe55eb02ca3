//! Checks a server and its stored format, and makes the schema if there is none.

use tokio_postgres::GenericClient;
use tokio_postgres::types::Type;

use super::connections::{Connections, TIMEOUT};
use super::fault::Fault;
use super::values::short_hash;

/// Each takes the tables from one version to the next, and says the oldest version that can still use them then.
const MIGRATIONS: [(&str, i32); 1] = [(include_str!("tables.sql"), 1)];
const FUNCTIONS: &str = include_str!("functions.sql");
/// SQL functions with a parsed body came with this one.
const OLDEST_POSTGRES: i32 = 14;

/// A schema as it stands.
#[derive(Default)]
struct Found {
    /// 0 for one that is empty, or not there.
    version: usize,
    /// Its functions then name another schema, which may be another store's.
    is_renamed: bool,
}

impl Found {
    fn is_ready(&self) -> bool {
        self.version >= MIGRATIONS.len() && !self.is_renamed
    }
}

/// Gives the server's settings that could lose data. A migration takes as long as it needs.
pub(super) async fn open(connections: &Connections) -> Result<Vec<String>, Fault> {
    let mut client = connections.get().await?;
    let look = async { Ok((check_server(&**client).await?, find(&**client, connections).await?)) };
    let (warnings, found) = tokio::time::timeout(TIMEOUT, look).await.unwrap_or(Err(Fault::TimedOut))?;
    if found.is_ready() {
        return Ok(warnings);
    }
    let (transaction, schema) = (client.transaction().await?, &connections.address.schema);
    transaction.query_typed("SELECT pg_advisory_xact_lock($1)", &[(&short_hash(&[schema]), Type::INT8)]).await?;
    let found = find(&*transaction, connections).await?;
    if found.is_ready() {
        return Ok(warnings);
    }
    // Even with `IF NOT EXISTS`, creating a schema takes a privilege that its owner need not have.
    if transaction.query_typed("SELECT FROM pg_namespace WHERE nspname = $1", &[(schema, Type::NAME)]).await?.is_empty()
    {
        transaction.batch_execute(&format!("CREATE SCHEMA \"{schema}\"")).await?;
    }
    let tables = String::from_iter(MIGRATIONS.iter().skip(found.version).map(|(sql, _)| *sql));
    let (version, [.., (_, oldest_reader)]) = (MIGRATIONS.len(), MIGRATIONS);
    let format = format!(
        "DELETE FROM arcrun.store_format; INSERT INTO arcrun.store_format VALUES ({version}, {oldest_reader}, '{schema}')"
    );
    transaction.batch_execute(&connections.in_schema(&[&tables, FUNCTIONS, &format].concat())).await?;
    transaction.commit().await?;
    Ok(warnings)
}

async fn check_server(client: &impl GenericClient) -> Result<Vec<String>, Fault> {
    let select = "SELECT current_setting('server_version_num')::integer / 10000, current_setting('transaction_isolation'), \
         ARRAY(SELECT name FROM unnest('{fsync,synchronous_commit}'::text[]) name WHERE current_setting(name) = 'off')";
    let row = client.query_typed_one(select, &[]).await?;
    let (version, isolation, off): (i32, String, Vec<String>) = (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
    if version < OLDEST_POSTGRES {
        return Err(Fault::Unusable(format!("is of version {version}; upgrade it to {OLDEST_POSTGRES} or later")));
    }
    // A statement that has waited for a lock must see what its holder wrote.
    if isolation != "read committed" {
        let fix = "run `ALTER ROLE … SET default_transaction_isolation = 'read committed'` for this user";
        return Err(Fault::Unusable(format!("starts transactions as `{isolation}`; {fix}")));
    }
    let warning = |name| format!("PostgreSQL has `{name}` off, so its crash can lose finished steps; set it to `on`");
    Ok(off.iter().map(warning).collect())
}

async fn find(client: &impl GenericClient, connections: &Connections) -> Result<Found, Fault> {
    let select = "SELECT count(*) > 0, count(*) FILTER (WHERE relname = 'store_format') > 0 \
         FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1";
    let schema = &connections.address.schema;
    let row = client.query_typed_one(select, &[(schema, Type::NAME)]).await?;
    match (row.try_get(0)?, row.try_get(1)?) {
        (false, _) => return Ok(Found::default()),
        (true, true) => {}
        (true, false) => {
            let problem =
                format!("has another program's tables in the schema `{schema}`; choose another with `?schema=`");
            return Err(Fault::Unusable(problem));
        }
    }
    let select =
        connections.in_schema("SELECT version, oldest_reader, schema FROM arcrun.store_format WHERE version > 0");
    let row = client.query_typed(&select, &[]).await?.pop();
    let row = row.ok_or_else(|| Fault::Damaged("the table `store_format` names no version".into()))?;
    let (version, oldest_reader): (i32, i32) = (row.try_get(0)?, row.try_get(1)?);
    let found = Found { version: version.unsigned_abs() as usize, is_renamed: row.try_get::<_, &str>(2)? != schema };
    // Only a version that knows the functions can make them again.
    let needed = if found.is_renamed { version } else { oldest_reader };
    if needed.unsigned_abs() as usize > MIGRATIONS.len() { Err(Fault::NewerFormat(version)) } else { Ok(found) }
}
