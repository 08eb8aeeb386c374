//! Migrations, and the format that they leave the data in. `migrations/0002_format` keeps older programs out.

use anyhow::{Context, Result, anyhow};
use diesel::sql_types::Integer;
use diesel_async::{AsyncMigrationHarness, AsyncPgConnection, RunQueryDsl, SimpleAsyncConnection};
use diesel_migrations::{EmbeddedMigrations, MigrationHarness, embed_migrations};

use super::pool::Database;

/// The format that this program reads and writes.
pub const FORMAT: i32 = 2;

const MIGRATIONS: EmbeddedMigrations = embed_migrations!();

diesel::define_sql_function!(fn data_format() -> Integer);

/// How a database's tables compare with this program's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Empty,
    Older,
    Current,
}

pub(crate) async fn current(connection: &mut AsyncPgConnection) -> Result<i32> {
    Ok(diesel::select(data_format()).get_result(connection).await?)
}

pub(crate) async fn migrate(database: &Database) -> Result<usize> {
    let applied = alone(database, |harness| Ok(harness.run_pending_migrations(MIGRATIONS)?.len())).await?;
    applied.context("cannot migrate the database")
}

pub(crate) async fn layout(database: &Database) -> Result<Layout> {
    let compare = |harness: &mut Harness| {
        Ok(match (harness.applied_migrations()?.is_empty(), harness.has_pending_migration(MIGRATIONS)?) {
            (true, _) => Layout::Empty,
            (false, true) => Layout::Older,
            (false, false) => Layout::Current,
        })
    };
    alone(database, compare).await?
}

type Harness = AsyncMigrationHarness<AsyncPgConnection>;

/// Diesel takes no lock of its own. The connection is not from the pool, so that the lock goes with it.
async fn alone<T>(
    database: &Database,
    work: impl FnOnce(&mut Harness) -> diesel::migration::Result<T>,
) -> Result<Result<T>> {
    let mut watched = database.unpooled().await?;
    watched.connection.batch_execute("SELECT pg_advisory_lock(hashtext('reconvene migrations'))").await?;
    Ok(work(&mut Harness::new(watched.connection)).map_err(|error| anyhow!(error)))
}
