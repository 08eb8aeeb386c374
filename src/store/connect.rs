//! Connections, with TLS where the address asks for it, and migrations.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use diesel::ConnectionError;
use diesel_async::pooled_connection::deadpool::{Object, Pool};
use diesel_async::pooled_connection::{AsyncDieselConnectionManager, ManagerConfig, RecyclingMethod};
use diesel_async::{AsyncMigrationHarness, AsyncPgConnection, SimpleAsyncConnection};
use diesel_migrations::{EmbeddedMigrations, MigrationHarness, embed_migrations};
use futures::FutureExt;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Config, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::Store;

const MIGRATIONS: EmbeddedMigrations = embed_migrations!();

pub(super) fn pool(url: &str, connections: usize) -> Result<Pool<AsyncPgConnection>> {
    // tokio-postgres knows only `require`, and with rustls that checks the certificate and the name in full.
    let url = url.replace("sslmode=verify-full", "sslmode=require").replace("sslmode=verify-ca", "sslmode=require");
    let mut config: Config =
        url.parse().context("RECONVENE_DATABASE_URL is not like postgres://USER:PASSWORD@HOST/DATABASE")?;
    config.application_name("reconvene").connect_timeout(Duration::from_secs(5));
    config.keepalives_idle(Duration::from_secs(10)).tcp_user_timeout(Duration::from_secs(20));

    let mut manager = ManagerConfig::default();
    manager.recycling_method = RecyclingMethod::Fast;
    manager.custom_setup = Box::new(move |_| {
        let failed = |error: anyhow::Error| ConnectionError::BadConnection(format!("{error:#}"));
        establish(config.clone()).map(move |result| result.map_err(failed)).boxed()
    });
    Ok(Pool::builder(AsyncDieselConnectionManager::new_with_config("", manager)).max_size(connections).build()?)
}

async fn establish(config: Config) -> Result<AsyncPgConnection> {
    let mut connection = if config.get_ssl_mode() == SslMode::Require {
        let tls = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions()?.with_platform_verifier()?.with_no_client_auth();
        let (client, socket) = config.connect(MakeRustlsConnect::new(tls)).await?;
        AsyncPgConnection::try_from_client_and_connection(client, socket).await?
    } else {
        let (client, socket) = config.connect(NoTls).await?;
        AsyncPgConnection::try_from_client_and_connection(client, socket).await?
    };
    // A worker that freezes inside a transaction must not keep its run's row locked.
    connection.batch_execute("SET idle_in_transaction_session_timeout = '8s'").await?;
    Ok(connection)
}

impl Store {
    /// Brings the tables up to date, and returns how many migrations that took. Any number of workers may race.
    pub async fn migrate(&self) -> Result<usize> {
        // Out of the pool for good, so that the lock goes with the connection.
        let mut connection = Object::take(self.connection().await?);
        connection.batch_execute("SELECT pg_advisory_lock(hashtext('reconvene migrations'))").await?;
        let applied =
            AsyncMigrationHarness::new(connection).run_pending_migrations(MIGRATIONS).map(|versions| versions.len());
        applied.map_err(|error| anyhow!(error)).context("cannot migrate the database")
    }
}
