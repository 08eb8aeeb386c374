//! The private Postgres.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tokio_postgres::NoTls;

use super::daemon::{detached, held};
use super::{INSTALL, Stack, USER};
use crate::home::{remove, write_private};
use crate::support::text::Text;

pub(super) struct Postgres {
    programs: PathBuf,
}

impl Postgres {
    /// The installation that made the stack's data, or else the one on `PATH`, or else the newest.
    pub fn locate(stack: &Path) -> Result<Self> {
        let on_path = which::which_all("initdb").into_iter().flatten();
        let on_path = on_path.filter_map(|program| Some(program.canonicalize().ok()?.parent()?.to_owned()));
        let packaged =
            (15..40).rev().flat_map(|n| [format!("/usr/lib/postgresql/{n}/bin"), format!("/usr/pgsql-{n}/bin")]);
        let mut found = on_path.chain(packaged.map(PathBuf::from)).filter(|folder| folder.join("postgres").exists());
        let Ok(version) = fs::read_to_string(stack.join("postgres/PG_VERSION")) else {
            let programs = found.next().with_context(|| format!("Postgres is not installed; run `{INSTALL}`"))?;
            return Ok(Self { programs });
        };
        let (version, wanted) = (version.trim(), format!(") {}.", version.trim()));
        let is_that = |folder: &PathBuf| {
            let said = Command::new(folder.join("postgres")).arg("--version").output();
            said.is_ok_and(|said| Text::from_bytes(&said.stdout).contains(&wanted))
        };
        let gone =
            || format!("the stack's data needs Postgres {version}; run `sudo apt-get install postgresql-{version}`");
        Ok(Self { programs: found.find(is_that).with_context(gone)? })
    }

    /// Postgres refuses to run as root, and another user could not enter root's home. So root only seems to be one.
    fn command(&self, launch: fn(PathBuf) -> Command, program: &str) -> Command {
        let program = self.programs.join(program);
        let mut command = launch(if rustix::process::geteuid().is_root() { "unshare".into() } else { program.clone() });
        if rustix::process::geteuid().is_root() {
            command.args(["--user", "--map-user=65534", "--map-group=65534"]).arg(program);
        }
        command.env_clear().env("PATH", "/usr/local/bin:/usr/bin:/bin");
        command
    }

    pub async fn start(&self, stack: &Stack) -> Result<()> {
        let (daemon, data) = (stack.daemon("postgres"), stack.folder.join("postgres"));
        if !data.exists() {
            self.create(stack, &data).await?;
        }
        if !daemon.is_running() {
            remove_stale_lock(&data)?;
            let mut server = self.command(held, "postgres");
            server.arg("-D").arg(&data).args(["-h", "127.0.0.1", "-p", &stack.ports.postgres.to_string()]);
            daemon.start(server.args(["-c", "unix_socket_directories=", "-c", "max_connections=300"]))?;
        }
        let mut config: tokio_postgres::Config = stack.addresses().database_url.parse()?;
        let has_database = async || {
            let (client, socket) = config.dbname("postgres").connect(NoTls).await?;
            tokio::spawn(socket);
            if client.query_opt("SELECT FROM pg_database WHERE datname = $1", &[&USER]).await?.is_none() {
                client.batch_execute("CREATE DATABASE reconvene").await?;
            }
            Ok(())
        };
        daemon.until_ready(has_database).await
    }

    /// Made aside and renamed, so that an interrupted start leaves no half of a database.
    async fn create(&self, stack: &Stack, data: &Path) -> Result<()> {
        let (draft, password) = (data.with_extension("new"), data.with_extension("password"));
        remove(&draft)?;
        write_private(&password, &stack.postgres_password)?;
        let mut initdb = self.command(detached, "initdb");
        initdb.arg("-D").arg(&draft).arg("--pwfile").arg(&password).current_dir(&stack.folder);
        initdb.args(["--username", USER, "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]);
        let output = tokio::process::Command::from(initdb).output().await.context("cannot run initdb")?;
        remove(&password)?;
        let said = Text::from_bytes(output.stderr.trim_ascii());
        let cure = if said.starts_with("unshare") {
            "\nRoot needs user namespaces for this; run as another user."
        } else {
            ""
        };
        ensure!(output.status.success(), "cannot create the private database: {said}{cure}");
        Ok(fs::rename(draft, data)?)
    }
}

/// Postgres takes any process with the id in its lock file for a running server, and after a reboot that can be any
/// program. A real server works in the data folder.
fn remove_stale_lock(data: &Path) -> Result<()> {
    let lock = data.join("postmaster.pid");
    let Ok(record) = fs::read_to_string(&lock) else { return Ok(()) };
    let holder = fs::read_link(format!("/proc/{}/cwd", record.lines().next().unwrap_or_default()));
    if holder.ok() != Some(data.canonicalize()?) {
        remove(&lock)?;
    }
    Ok(())
}
