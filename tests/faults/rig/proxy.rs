//! A TCP proxy between one worker and one server. It cuts, stalls and refuses connections, and springs traps.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::io::{AsyncWriteExt, BufReader, BufWriter};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use url::Url;
use uuid::Uuid;

use super::protocol::{Act, Dialogue, Protocol};
use crate::harness::block_on;

pub struct Proxy {
    /// The server's address, by way of the proxy.
    pub url: String,
    shared: Arc<Shared>,
    _accepting: AbortOnDropHandle<()>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The server never gets the message.
    Before,
    /// The server acts on it, and the worker never hears.
    After,
}

/// At one act for one run, it calls `spring` and cuts that connection.
pub struct Trap {
    pub run: Uuid,
    pub act: Act,
    pub side: Side,
    /// How many such acts are still to go by first.
    pub skip: usize,
    pub spring: Box<dyn FnOnce() + Send>,
}

struct Shared {
    protocol: Protocol,
    lines: Mutex<Vec<Weak<Line>>>,
    refuses: AtomicBool,
    trap: Mutex<Option<Trap>>,
}

#[derive(Default)]
struct Line {
    cut: CancellationToken,
    is_stalled: AtomicBool,
    dialogue: Mutex<Dialogue>,
}

impl Proxy {
    pub fn before(server: &str) -> Self {
        let mut url = Url::parse(server).unwrap();
        let protocol = if url.scheme() == "amqp" { Protocol::Amqp } else { Protocol::Postgres };
        let shared = Arc::new(Shared { protocol, lines: Mutex::default(), refuses: false.into(), trap: None.into() });
        let (port, listener) = (url.port().unwrap(), block_on(TcpListener::bind("127.0.0.1:0")).unwrap());
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        if protocol == Protocol::Postgres {
            url.set_query(Some("sslmode=disable"));
        }
        let serving = Arc::clone(&shared);
        let accept = async move {
            loop {
                tokio::spawn(Arc::clone(&serving).serve(listener.accept().await.unwrap().0, port));
            }
        };
        block_on(async { Self { url: url.into(), shared, _accepting: AbortOnDropHandle::new(tokio::spawn(accept)) } })
    }

    fn each_line(&self, act: impl Fn(&Line)) -> usize {
        self.shared.lines.lock().unwrap().iter().filter_map(Weak::upgrade).inspect(|line| act(line)).count()
    }

    /// Closes every connection, and returns how many.
    pub fn cut(&self) -> usize {
        self.each_line(|line| line.cut.cancel())
    }

    /// Nothing passes on the present connections ever again, and neither end is told. New ones work.
    pub fn stall(&self) -> usize {
        self.each_line(|line| line.is_stalled.store(true, SeqCst))
    }

    /// While it refuses, the server is out of reach.
    pub fn refuse(&self, refuses: bool) {
        self.shared.refuses.store(refuses, SeqCst);
        if refuses {
            self.cut();
        }
    }

    /// Returns the earlier trap, unless it was sprung.
    pub fn set(&self, trap: Option<Trap>) -> Option<Trap> {
        std::mem::replace(&mut self.shared.trap.lock().unwrap(), trap)
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, mut client: TcpStream, port: u16) -> io::Result<()> {
        let line = Arc::<Line>::default();
        {
            let mut lines = self.lines.lock().unwrap();
            lines.retain(|line| line.strong_count() > 0);
            lines.push(Arc::downgrade(&line));
        }
        if self.refuses.load(SeqCst) {
            return Ok(());
        }
        let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
        let answers = async {
            let _ = self.pass_answers(&line, from_server, to_client).await;
            if line.is_stalled.load(SeqCst) {
                std::future::pending().await
            }
        };
        tokio::select! {
            _ = self.pass_requests(&line, from_client, to_server) => {}
            () = answers => {}
            () = line.cut.cancelled() => {}
        }
        Ok(())
    }

    async fn pass_requests(&self, line: &Line, from: ReadHalf<'_>, to: WriteHalf<'_>) -> io::Result<()> {
        let (mut from, mut to) = (BufReader::new(from), BufWriter::new(to));
        to.write_all(&self.protocol.read(&mut from, true).await?).await?;
        loop {
            if from.buffer().is_empty() {
                to.flush().await?;
            }
            let message = self.protocol.read(&mut from, false).await?;
            if line.is_stalled.load(SeqCst) {
                continue;
            }
            let Some(Trap { side, spring, .. }) = self.sprung_by(line, &message) else {
                to.write_all(&message).await?;
                continue;
            };
            line.is_stalled.store(true, SeqCst);
            spring();
            if side == Side::After {
                to.write_all(&message).await?;
                to.flush().await?;
                // RabbitMQ may drop what it has not yet acted on when a connection closes.
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            return Ok(());
        }
    }

    async fn pass_answers(&self, line: &Line, from: ReadHalf<'_>, to: WriteHalf<'_>) -> io::Result<()> {
        let (mut from, mut to) = (BufReader::new(from), BufWriter::new(to));
        loop {
            let message = self.protocol.read(&mut from, false).await?;
            line.dialogue.lock().unwrap().server_says(self.protocol, &message);
            if !line.is_stalled.load(SeqCst) {
                to.write_all(&message).await?;
            }
            if from.buffer().is_empty() {
                to.flush().await?;
            }
        }
    }

    fn sprung_by(&self, line: &Line, message: &[u8]) -> Option<Trap> {
        self.trap.lock().unwrap().take_if(|trap| {
            if line.dialogue.lock().unwrap().client_says(self.protocol, message, trap.run) != Some(trap.act) {
                return false;
            }
            trap.skip.checked_sub(1).map(|left| trap.skip = left).is_none()
        })
    }
}
