//! The private stack: a real Postgres, a real RabbitMQ and one worker, all on loopback and all inside the home.

mod daemon;
mod postgres;
mod rabbitmq;
mod worker;

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use self::daemon::Daemon;
use self::postgres::Postgres;
pub use self::rabbitmq::{RabbitMq, RabbitNode};
use crate::home::{Home, private_dir, write_private};
use crate::settings::{WorkerSettings, overlay};
use crate::store::{Layout, Store, new_secret};
use crate::wire::Scope;

const USER: &str = "reconvene";
const INSTALL: &str = "sudo apt-get install postgresql rabbitmq-server bubblewrap";

/// What `up` remembers. It holds the passwords, so only its owner can read it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stack {
    #[serde(skip)]
    folder: PathBuf,
    ports: Ports,
    postgres_password: String,
    rabbitmq_password: String,
    token: String,
    pub settings: WorkerSettings,
    /// Set by `up --no-worker` until `down`, so that no other command starts one.
    without_worker: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Ports {
    postgres: u16,
    amqp: u16,
    console: u16,
    distribution: u16,
    epmd: u16,
    api: u16,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Addresses {
    pub api_url: String,
    pub token: String,
    pub amqp_url: String,
    pub database_url: String,
    pub console_url: String,
}

/// What `up` was asked for.
pub struct Wish<'a> {
    pub settings: &'a WorkerSettings,
    pub forget_settings: bool,
    pub without_worker: bool,
}

impl Stack {
    pub fn find(home: &Home) -> Result<Option<Self>> {
        let path = home.stack().join("stack.json");
        let Some(bytes) = path.exists().then(|| fs::read(&path)).transpose()? else { return Ok(None) };
        let stack = serde_json::from_slice(&bytes).with_context(|| format!("{} is damaged", path.display()))?;
        Ok(Some(Self { folder: home.stack(), ..stack }))
    }

    fn new(home: &Home) -> Self {
        Self {
            folder: home.stack(),
            ports: Ports::default(),
            postgres_password: new_secret(),
            rabbitmq_password: new_secret(),
            token: new_secret(),
            settings: WorkerSettings::default(),
            without_worker: false,
        }
    }

    fn save(&self) -> Result<()> {
        write_private(&self.folder.join("stack.json"), serde_json::to_vec_pretty(self)?)
    }

    pub fn addresses(&self) -> Addresses {
        let Ports { postgres, amqp, console, api, .. } = self.ports;
        let mut api = self.settings.listen.unwrap_or(SocketAddr::from((Ipv4Addr::LOCALHOST, api)));
        if api.ip().is_unspecified() {
            api.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        Addresses {
            api_url: format!("http://{api}"),
            token: self.token.clone(),
            amqp_url: format!("amqp://{USER}:{}@127.0.0.1:{amqp}/%2f", self.rabbitmq_password),
            database_url: format!("postgres://{USER}:{}@127.0.0.1:{postgres}/{USER}", self.postgres_password),
            console_url: format!("http://127.0.0.1:{console}"),
        }
    }

    fn daemon(&self, name: &'static str) -> Daemon {
        Daemon::new(&self.folder, name)
    }

    pub fn is_up(&self) -> bool {
        let is_running = |name| self.daemon(name).is_running();
        is_running("postgres") && is_running("rabbitmq") && (self.without_worker || worker::is_ready(self))
    }

    /// Fails, with the command that installs them, unless both servers' programs are here.
    pub fn check_installed(home: &Home) -> Result<()> {
        Postgres::locate(&home.stack()).and(RabbitMq::locate()).map(drop)
    }

    /// Starts whatever is not running, and returns when all is ready. With no `wish`, it is as `up` last left it.
    pub async fn up(home: &Home, wish: Option<Wish<'_>>) -> Result<Self> {
        let (postgres, rabbitmq) = (Postgres::locate(&home.stack())?, RabbitMq::locate()?);
        let _alone = lock(home)?;
        let mut stack = Self::find(home)?.unwrap_or_else(|| Self::new(home));
        let earlier = stack.settings.clone();
        if let Some(Wish { settings, forget_settings, without_worker }) = wish {
            stack.settings = if forget_settings { settings.clone() } else { overlay(&stack.settings, settings)? };
            stack.without_worker = without_worker;
        }
        stack.choose_ports();
        stack.save()?;
        tokio::try_join!(postgres.start(&stack), rabbitmq.start(&stack))?;

        let Addresses { database_url, amqp_url, .. } = stack.addresses();
        let store = Store::new(&database_url, 1)?;
        if store.layout().await? == Layout::Older {
            // While it can still write, so that it saves its jobs' files.
            worker::stop(&stack).await?;
        }
        store.migrate().await?;
        crate::broker::declare_all(&crate::broker::Link::new(&amqp_url, "up")?.channel().await?).await?;
        if !store.adopt_token(&stack.token).await? {
            stack.issue_token(&store).await?;
        }
        if stack.without_worker {
            worker::stop(&stack).await?
        } else if let Err(error) = worker::start(home, &stack).await {
            // Or every later command would try the same settings, and fail.
            Self { settings: earlier, ..stack }.save()?;
            return Err(error);
        }
        Ok(stack)
    }

    /// Always a new secret, so that one which was revoked stays useless.
    async fn issue_token(&mut self, store: &Store) -> Result<()> {
        self.token = new_secret();
        self.save()?;
        let user = std::env::var("USER").unwrap_or_else(|_| "local".to_owned());
        if !store.add_token(&user.into(), Scope::Review, &self.token).await? {
            store.add_token(&format!("stack-{}", Uuid::new_v4()).into(), Scope::Review, &self.token).await?;
        }
        store.adopt_token(&self.token).await.map(drop)
    }

    /// Ends all that `up` started, and keeps the data. False if nothing was running.
    pub async fn down(home: &Home) -> Result<bool> {
        let _alone = home.stack().exists().then(|| lock(home)).transpose()?;
        let Some(mut stack) = Self::find(home)? else { return Ok(false) };
        let was_running = ["worker", "rabbitmq", "postgres", "epmd"].iter().any(|name| stack.daemon(name).is_running());
        worker::stop(&stack).await?;
        let every = Duration::from_secs(1);
        let (postgres, rabbitmq) = (stack.daemon("postgres"), stack.daemon("rabbitmq"));
        // To Postgres, SIGTERM means waiting for every client to leave.
        tokio::try_join!(postgres.stop(Signal::INT, every), rabbitmq.stop(Signal::TERM, every))?;
        stack.daemon("epmd").stop(Signal::TERM, every).await?;
        stack.without_worker = false;
        stack.save().map(|()| was_running)
    }

    /// A port is kept from one start to the next, unless something else has taken it meanwhile.
    fn choose_ports(&mut self) {
        let [postgres, rabbitmq, epmd] = ["postgres", "rabbitmq", "epmd"].map(|name| self.daemon(name).is_running());
        let (ports, mut held) = (&mut self.ports, Vec::new());
        let all = [
            (&mut ports.postgres, postgres),
            (&mut ports.amqp, rabbitmq),
            (&mut ports.console, rabbitmq),
            (&mut ports.distribution, rabbitmq),
            (&mut ports.epmd, epmd),
            // While the servers run, a worker that was started by hand may have it.
            (&mut ports.api, postgres || rabbitmq),
        ];
        for (port, _) in all.into_iter().filter(|(_, is_ours)| !is_ours) {
            // Below the range from which the system gives out ports for outgoing connections.
            let random = std::iter::repeat_with(|| 20_000 + (Uuid::new_v4().as_u128() % 12_000) as u16);
            let mut candidates = Some(*port).filter(|&port| port != 0).into_iter().chain(random.take(1_000));
            if let Some((free, listener)) =
                candidates.find_map(|port| Some((port, TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok()?)))
            {
                *port = free;
                held.push(listener);
            }
        }
    }
}

fn lock(home: &Home) -> Result<File> {
    let file = File::create(private_dir(home.stack())?.join("lock"))?;
    file.lock()?;
    Ok(file)
}
