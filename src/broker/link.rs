//! One connection to the broker, made again whenever it is needed and gone.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use lapin::uri::AMQPUri;
use lapin::{Channel, Connection, ConnectionProperties, ErrorKind};
use tokio::sync::{Mutex, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::support::retry::Delays;

const CONNECT_DEADLINE: Duration = Duration::from_secs(10);

pub struct Link {
    addresses: Vec<AMQPUri>,
    name: String,
    next_address: AtomicUsize,
    /// Held while connecting.
    connecting: Mutex<()>,
    connection: watch::Sender<Option<Arc<Connection>>>,
}

impl Link {
    /// `urls` is one address, or several with commas between. `purpose` names the connection in the console.
    pub fn new(urls: &str, purpose: &str) -> Result<Self> {
        let parse = |url: &str| {
            // A trailing slash means the virtual host "", which RabbitMQ does not have; people mean the default.
            let mut address: AMQPUri = url.trim().parse().ok()?;
            if address.vhost.is_empty() {
                address.vhost = "/".into();
            }
            address.query.heartbeat.get_or_insert(10);
            Some(address)
        };
        let addresses = urls.split(',').map(parse).collect::<Option<_>>();
        Ok(Self {
            addresses: addresses.context("RECONVENE_AMQP_URL is not like amqp://USER:PASSWORD@HOST:5672/VHOST")?,
            name: format!("reconvene {} {purpose}", std::process::id()),
            next_address: AtomicUsize::new(0),
            connecting: Mutex::default(),
            connection: watch::Sender::default(),
        })
    }

    pub async fn channel(&self) -> Result<Channel> {
        let connection = {
            let _alone = self.connecting.lock().await;
            match self.live() {
                Some(connection) => connection,
                None => {
                    let connection = Arc::new(self.connect().await?);
                    self.connection.send_replace(Some(Arc::clone(&connection)));
                    connection
                }
            }
        };
        Ok(timeout(CONNECT_DEADLINE, connection.create_channel()).await.context("RabbitMQ does not answer")??)
    }

    async fn connect(&self) -> Result<Connection> {
        let mut failure = anyhow!("no address was given");
        for _ in &self.addresses {
            let address = &self.addresses[self.next_address.fetch_add(1, Ordering::Relaxed) % self.addresses.len()];
            let properties = ConnectionProperties::default().with_connection_name(self.name.as_str().into());
            let cause = match timeout(CONNECT_DEADLINE, Connection::connect_uri(address.clone(), properties)).await {
                Ok(Ok(connection)) => return Ok(connection),
                // lapin's own message repeats that of its cause.
                Ok(Err(error)) => match error.kind() {
                    ErrorKind::IOError(cause) => std::io::Error::new(cause.kind(), cause.to_string()).into(),
                    _ => anyhow!("{error}"),
                },
                Err(elapsed) => anyhow!(elapsed).context("it does not answer"),
            };
            let (host, port) = (&address.authority.host, address.authority.port);
            failure = cause.context(format!(
                "cannot connect to RabbitMQ at {host}:{port}; check RECONVENE_AMQP_URL, or run `reconvene up`"
            ));
        }
        Err(failure)
    }

    fn live(&self) -> Option<Arc<Connection>> {
        self.connection.borrow().clone().filter(|connection| connection.status().connected())
    }

    pub async fn close(&self) {
        if let Some(connection) = self.live() {
            let _ = timeout(Duration::from_secs(1), connection.close(200, "done".into())).await;
        }
    }

    pub fn is_connected(&self) -> bool {
        self.live().is_some()
    }

    pub(super) fn is_blocked(&self) -> bool {
        self.live().is_some_and(|connection| connection.status().blocked())
    }

    /// Runs `serve` on a channel, and again on a new one whenever it ends, until `until` is cancelled.
    ///
    /// lapin's own recovery gives up after some tries, and a broker that comes back empty needs its topology again.
    /// The channel is closed afterwards, but `serve` should close it first if it has a live consumer: dropping one
    /// while its queue is being deleted can take the whole connection down.
    pub async fn keep_channel<F>(&self, what: &str, until: &CancellationToken, serve: impl Fn(Channel) -> F)
    where
        F: Future<Output = Result<()>>,
    {
        let (mut delays, mut has_failed) = (Delays::for_server(), false);
        while let Some(channel) = until.run_until_cancelled(self.channel()).await {
            let started = Instant::now();
            let served = async {
                let channel = channel?;
                if has_failed {
                    super::declare_all(&channel).await?;
                }
                let served = serve(channel.clone()).await;
                let _ = timeout(Duration::from_secs(2), channel.close(200, "done".into())).await;
                served
            };
            let served = served.await;
            if started.elapsed() > Duration::from_secs(5) {
                delays.reset();
            }
            has_failed = served.is_err();
            if let Some(error) = served.err().filter(|_| !until.is_cancelled()) {
                tracing::warn!("{what} will reconnect: {error:#}");
                until.run_until_cancelled(delays.wait()).await;
            }
        }
    }
}
