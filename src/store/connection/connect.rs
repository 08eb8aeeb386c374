//! Connections, with TLS where the address asks for it, and migrations.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use deadpool::managed::{Manager, Pool, QueueMode};
use diesel_async::{AsyncMigrationHarness, AsyncPgConnection, SimpleAsyncConnection};
use diesel_migrations::{EmbeddedMigrations, MigrationHarness, embed_migrations};
use futures::FutureExt;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::pool::{Connector, Driver};
use crate::store::Store;

const MIGRATIONS: EmbeddedMigrations = embed_migrations!();

pub(crate) fn pool(url: &str, connections: usize) -> Result<Pool<Connector>> {
    // tokio-postgres knows only `require`, and with rustls that checks the certificate and the name in full.
    let url = url.replace("sslmode=verify-full", "sslmode=require").replace("sslmode=verify-ca", "sslmode=require");
    let mut config: Config =
        url.parse().context("RECONVENE_DATABASE_URL is not like postgres://USER:PASSWORD@HOST/DATABASE")?;
    config.application_name("reconvene").connect_timeout(Duration::from_secs(5));
    config.keepalives_idle(Duration::from_secs(10)).tcp_user_timeout(Duration::from_secs(20));
    // The connection that was used last has its statements prepared.
    Ok(Pool::builder(Connector::new(config)).max_size(connections).queue_mode(QueueMode::Lifo).build()?)
}

pub(crate) async fn open(config: &Config) -> Result<(Client, Driver)> {
    if config.get_ssl_mode() != SslMode::Require {
        return Ok(config.connect(NoTls).await.map(|(client, driver)| (client, driver.boxed()))?);
    }
    let tls = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let tls = tls.with_safe_default_protocol_versions()?.with_platform_verifier()?.with_no_client_auth();
    Ok(config.connect(MakeRustlsConnect::new(tls)).await.map(|(client, driver)| (client, driver.boxed()))?)
}

pub(crate) async fn prepare(client: Client) -> Result<AsyncPgConnection> {
    let mut connection = AsyncPgConnection::try_from(client).await?;
    // A worker that freezes inside a transaction must not keep its run's row locked.
    let unfrozen = "SET idle_in_transaction_session_timeout = '8s'";
    // A statement's plan is kept, so one that was made while a table was small must not scan it once it has grown.
    // Only a plain index scan clears the dead entries that the indexes of open jobs fill up with.
    let plans = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off";
    connection.batch_execute(&format!("{unfrozen}; {plans}; SET jit = off")).await?;
    Ok(connection)
}

impl Store {
    /// Brings the tables up to date, and returns how many migrations that took. Any number of workers may race.
    pub async fn migrate(&self) -> Result<usize> {
        // Not from the pool, so that the lock goes with the connection.
        let mut watched = self.pool.manager().create().await.with_context(|| self.out_of_reach())?;
        watched.connection.batch_execute("SELECT pg_advisory_lock(hashtext('reconvene migrations'))").await?;
        let applied = AsyncMigrationHarness::new(watched.connection)
            .run_pending_migrations(MIGRATIONS)
            .map(|versions| versions.len());
        applied.map_err(|error| anyhow!(error)).context("cannot migrate the database")
    }
}
