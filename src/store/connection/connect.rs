//! One connection, with TLS where the address asks for it.

use std::time::Duration;

use anyhow::{Context, Result};
use diesel_async::{AsyncPgConnection, SimpleAsyncConnection};
use futures::FutureExt;
use futures::future::BoxFuture;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;

/// Reads and writes a connection's socket, for as long as it is polled.
pub(super) type Driver = BoxFuture<'static, Result<(), tokio_postgres::Error>>;

pub(super) fn config(url: &str, format: i32) -> Result<Config> {
    // tokio-postgres knows only `require`, and with rustls that checks the certificate and the name in full.
    let url = url.replace("sslmode=verify-full", "sslmode=require").replace("sslmode=verify-ca", "sslmode=require");
    let mut config: Config =
        url.parse().context("RECONVENE_DATABASE_URL is not like postgres://USER:PASSWORD@HOST/DATABASE")?;
    // The database reads this name to tell whether the program is too old for it.
    config.application_name(format!("reconvene format {format}")).connect_timeout(Duration::from_secs(5));
    config.keepalives_idle(Duration::from_secs(10)).tcp_user_timeout(Duration::from_secs(20));
    Ok(config)
}

pub(super) async fn open(config: &Config) -> Result<(Client, Driver)> {
    if config.get_ssl_mode() != SslMode::Require {
        return Ok(config.connect(NoTls).await.map(|(client, driver)| (client, driver.boxed()))?);
    }
    let tls = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let tls = tls.with_safe_default_protocol_versions()?.with_platform_verifier()?.with_no_client_auth();
    Ok(config.connect(MakeRustlsConnect::new(tls)).await.map(|(client, driver)| (client, driver.boxed()))?)
}

pub(super) async fn prepare(client: Client) -> Result<AsyncPgConnection> {
    let mut connection = AsyncPgConnection::try_from(client).await?;
    // A worker that freezes inside a transaction must not keep its run's row locked.
    connection.batch_execute("SET idle_in_transaction_session_timeout = '8s'").await?;
    Ok(connection)
}
