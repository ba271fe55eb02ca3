//! Checks a server and its stored format, and makes the schema if there is none.

use tokio_postgres::GenericClient;
use tokio_postgres::types::Type;

use super::connections::Connections;
use super::fault::Fault;
use super::values::short_hash;

/// Each takes the store from one format to the next.
const MIGRATIONS: [&str; 1] = [concat!(include_str!("tables.sql"), include_str!("functions.sql"))];
/// SQL functions with a parsed body came with this one.
const OLDEST_POSTGRES: i32 = 14;

/// Gives the server's settings that could lose data.
pub(super) async fn open(connections: &Connections) -> Result<Vec<String>, Fault> {
    let mut client = connections.get().await?;
    let warnings = check_server(&**client).await?;
    if format_of(&**client, connections).await? == MIGRATIONS.len() {
        return Ok(warnings);
    }
    let (transaction, schema) = (client.transaction().await?, &connections.address.schema);
    transaction.query_typed("SELECT pg_advisory_xact_lock($1)", &[(&short_hash(&[schema]), Type::INT8)]).await?;
    let format = format_of(&*transaction, connections).await?;
    // Even with `IF NOT EXISTS`, creating a schema takes a privilege that its owner need not have.
    if transaction.query_typed("SELECT FROM pg_namespace WHERE nspname = $1", &[(schema, Type::NAME)]).await?.is_empty()
    {
        transaction.batch_execute(&format!("CREATE SCHEMA \"{schema}\"")).await?;
    }
    for (version, migration) in (1..).zip(MIGRATIONS).skip(format) {
        let sql =
            format!("{migration} DELETE FROM arcrun.store_format; INSERT INTO arcrun.store_format VALUES ({version})");
        transaction.batch_execute(&connections.in_schema(&sql)).await?;
    }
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

/// 0 for a schema that is empty, or not there.
async fn format_of(client: &impl GenericClient, connections: &Connections) -> Result<usize, Fault> {
    let select = "SELECT count(*) > 0, count(*) FILTER (WHERE relname = 'store_format') > 0 \
         FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1";
    let schema = &connections.address.schema;
    let row = client.query_typed_one(select, &[(schema, Type::NAME)]).await?;
    match (row.try_get(0)?, row.try_get(1)?) {
        (false, _) => return Ok(0),
        (true, true) => {}
        (true, false) => {
            let problem =
                format!("has another program's tables in the schema `{schema}`; choose another with `?schema=`");
            return Err(Fault::Unusable(problem));
        }
    }
    let row =
        client.query_typed_one(&connections.in_schema("SELECT max(version) FROM arcrun.store_format"), &[]).await?;
    let version = row.try_get::<_, Option<i32>>(0)?.filter(|version| *version > 0);
    let version = version.ok_or_else(|| Fault::Damaged("the table `store_format` names no version".into()))?;
    usize::try_from(version).ok().filter(|format| *format <= MIGRATIONS.len()).ok_or(Fault::NewerFormat(version))
}
