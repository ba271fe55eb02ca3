//! Keeps queries away from an arcrun store that is in the same database.

use arcrun_core::{Author, StepContext};
use tokio_postgres::Client;
use tokio_postgres::types::{Oid, Type};

use super::fault::Fault;
use crate::support::refuse;

/// Each table of a store, and whether the user could read or change it.
const TABLES: &str = "select c.oid, pg_has_role(c.relowner, 'member') or has_table_privilege(c.oid, 'select, insert, update, delete, truncate') \
    from pg_catalog.pg_class c join pg_catalog.pg_class f on f.relnamespace = c.relnamespace and f.relname = 'store_format' \
    join pg_catalog.pg_attribute a on a.attrelid = f.oid and a.attname = 'oldest_reader' \
    where c.relname in ('store_format', 'executions', 'records', 'inbox', 'blocks')";
const IS_LOCKED: &str =
    "select exists (select from pg_catalog.pg_locks where pid = pg_backend_pid() and relation = any($1))";

pub(super) struct StoreGuard(Vec<Oid>);

impl StoreGuard {
    /// A query can get round [`check`](Self::check) by a commit of its own, so an agent's must lack the rights.
    pub async fn new(client: &Client, step: &StepContext) -> Result<Self, Fault> {
        let tables = client.query_typed(TABLES, &[]).await?;
        if step.trust() == Author::Agent && tables.iter().any(|table| table.try_get(1).unwrap_or(true)) {
            let fix = "ask the operator for a user with no rights to that schema";
            return Err(refuse(format!(
                "the user in `url` can reach arcrun's own store, which an agent must not; {fix}"
            ))
            .into());
        }
        Ok(Self(tables.iter().map(|table| table.try_get(0)).collect::<Result<_, _>>()?))
    }

    /// Call it before the commit. A transaction keeps a lock on each table that it has used, through a view or a function too.
    pub async fn check(&self, client: &Client) -> Result<(), Fault> {
        if !self.0.is_empty() && client.query_typed_one(IS_LOCKED, &[(&self.0, Type::OID_ARRAY)]).await?.try_get(0)? {
            return Err(
                refuse("the query uses arcrun's own store, so it was rolled back; use tables of your own").into()
            );
        }
        Ok(())
    }
}
