//! The private RabbitMQ, with its console and an Erlang port mapper of its own.

use std::ffi::OsString;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tokio::net::TcpStream;

use super::daemon::{detached, held};
use super::{INSTALL, Ports, Stack, USER};
use crate::broker::Link;
use crate::home::{private_dir, write_private};

/// Idle schedulers would otherwise spin, on a machine that has builds to do.
const ERLANG_FLAGS: &str = "-kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none";

pub struct RabbitMq {
    server: PathBuf,
    /// Where it finds Erlang.
    path: OsString,
    epmd: PathBuf,
}

/// One broker process on loopback. Further settings are read from `conf.d` in its folder.
pub struct RabbitNode {
    /// The part before `@localhost`.
    pub name: String,
    pub folder: PathBuf,
    pub password: String,
    pub amqp: u16,
    pub console: Option<u16>,
    pub distribution: u16,
    pub epmd: u16,
}

impl Stack {
    pub fn rabbit_node(&self) -> RabbitNode {
        let Ports { amqp, console, distribution, epmd, .. } = self.ports;
        let (folder, password) = (self.folder.join("rabbitmq"), self.rabbitmq_password.clone());
        RabbitNode { name: USER.into(), folder, password, amqp, console: Some(console), distribution, epmd }
    }
}

impl RabbitMq {
    /// The real script. What Debian puts on `PATH` is a wrapper that switches to the system's broker's user.
    pub fn locate() -> Result<Self> {
        let on_path = which::which("rabbitmq-server").ok();
        let prefixes =
            on_path.as_deref().and_then(|program| program.parent()?.parent()).into_iter().chain([Path::new("/usr")]);
        let places = ["lib/rabbitmq/bin", "lib/rabbitmq/sbin"];
        let scripts = prefixes.flat_map(|prefix| places.map(|place| prefix.join(place).join("rabbitmq-server")));
        let server = scripts.chain(on_path.clone()).find(|script| script.exists());
        let path = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths(std::env::split_paths(&path).chain(["/usr/bin".into(), "/bin".into()]))?;
        let found = server.zip(which::which_in("epmd", Some(&path), "/").ok());
        let (server, epmd) = found.with_context(|| format!("RabbitMQ is not installed; run `{INSTALL}`"))?;
        Ok(Self { server, path, epmd })
    }

    pub(super) async fn start(&self, stack: &Stack) -> Result<()> {
        let Ports { console, epmd: epmd_port, .. } = stack.ports;
        let accepts = async |port: u16| Ok(TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.map(drop)?);
        let (epmd, daemon) = (stack.daemon("epmd"), stack.daemon("rabbitmq"));
        if !epmd.is_running() {
            epmd.start(held(&self.epmd).args(["-address", "127.0.0.1", "-port", &epmd_port.to_string()]))?;
        }
        epmd.until_ready(async || accepts(epmd_port).await).await?;
        if !daemon.is_running() {
            daemon.start(&mut self.set_up(held(&self.server), &stack.rabbit_node())?)?;
        }
        let link = Link::new(&stack.addresses().amqp_url, "up")?;
        daemon.until_ready(async || accepts(console).await.and(link.channel().await).map(drop)).await
    }

    /// Writes the node's settings, and returns the command that runs it.
    pub fn server(&self, node: &RabbitNode) -> Result<Command> {
        self.set_up(detached(&self.server), node)
    }

    fn set_up(&self, server: Command, node: &RabbitNode) -> Result<Command> {
        let RabbitNode { amqp, password, .. } = node;
        let mut config = format!(
            "listeners.tcp.1 = 127.0.0.1:{amqp}\ndefault_user = {USER}\ndefault_pass = {password}\n\
             log.console = true\nlog.console.level = warning\nlog.file = false\n"
        );
        config
            .extend(node.console.map(|port| format!("management.tcp.ip = 127.0.0.1\nmanagement.tcp.port = {port}\n")));
        let folder = private_dir(node.folder.clone())?;
        write_private(&folder.join("rabbitmq.conf"), config)?;
        write_private(&folder.join("enabled_plugins"), node.console.map_or("[].\n", |_| "[rabbitmq_management].\n"))?;

        let mut command = self.command(server, node);
        // With this the script becomes the broker instead of being its parent, so the recorded id is the broker's.
        command.env("RUNNING_UNDER_SYSTEMD", "true").env("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS", ERLANG_FLAGS);
        Ok(command)
    }

    /// `rabbitmqctl`, for this node.
    pub fn control(&self, node: &RabbitNode) -> Command {
        let mut command = self.command(detached(self.server.with_file_name("rabbitmqctl")), node);
        command.env("RABBITMQ_CTL_ERL_ARGS", ERLANG_FLAGS);
        command
    }

    fn command(
        &self,
        mut command: Command,
        RabbitNode { name, folder, distribution, epmd, .. }: &RabbitNode,
    ) -> Command {
        command.env_clear().env("PATH", &self.path).env("HOME", folder).env("LANG", "C.UTF-8");
        let files = [
            ("CONF_ENV_FILE", "rabbitmq-env.conf"),
            ("CONFIG_FILE", "rabbitmq.conf"),
            ("CONFIG_FILES", "conf.d"),
            ("ADVANCED_CONFIG_FILE", "advanced.config"),
            ("ENABLED_PLUGINS_FILE", "enabled_plugins"),
            ("MNESIA_BASE", "data"),
            ("LOG_BASE", "log"),
            ("PID_FILE", "pid"),
        ];
        command.envs(files.map(|(name, file)| (format!("RABBITMQ_{name}"), folder.join(file))));
        command
            .env("RABBITMQ_NODENAME", format!("{name}@localhost"))
            .env("RABBITMQ_DIST_PORT", distribution.to_string());
        // For the further Erlang that the broker runs as it boots, too: that one would leave a port mapper behind.
        command.env("ERL_FLAGS", "-start_epmd false");
        command.env("ERL_EPMD_ADDRESS", "127.0.0.1").env("ERL_EPMD_PORT", epmd.to_string());
        command
    }
}
