//! Starting one program: under bubblewrap, with the sandbox's first process before it, or unconfined.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use command_fds::{CommandFdExt, FdMapping};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::process::Command;
use tokio::sync::OnceCell;

use super::caches;
use super::init::control::Control;
use super::init::orders::{BREACH, CONTROL, MARK, ORDERS, Orders, PROGRAM};
use super::limits::Limits;
use super::network::{Network, Policy};
use super::place::{Mount, Place};
use super::process::{Confined, Process};
use super::tool_settings::ToolSettings;
use super::visible::Layout;
use crate::run::WORKSPACE;
use crate::support::text::Text;

pub(super) struct Launcher {
    pub layout: Layout,
    pub environment: Vec<(OsString, OsString)>,
    pub limits: Limits,
    own_program: File,
    open_files: Option<u64>,
    bubblewrap: OnceCell<PathBuf>,
}

impl Launcher {
    pub fn new(layout: Layout, environment: Vec<(OsString, OsString)>, limits: Limits) -> Result<Self> {
        let own_program = File::open("/proc/self/exe")?;
        let open_files = getrlimit(Resource::Nofile).current;
        Ok(Self { layout, environment, limits, own_program, open_files, bubblewrap: OnceCell::new() })
    }

    pub async fn bubblewrap(&self) -> Result<&PathBuf> {
        const OR_NONE: &str = "or run agents unconfined with `--sandbox none`";
        let probe = async || {
            let program = which::which("bwrap").map_err(|_| {
                anyhow!("bubblewrap is not installed; install it (`sudo apt-get install bubblewrap`), {OR_NONE}")
            })?;
            let output = Command::new(&program)
                .env_clear()
                .args(self.layout.arguments(None).words)
                .args(["/bin/sh", "-c", ":"])
                .output()
                .await?;
            if !output.status.success() {
                let said = Text::from_bytes(&output.stderr).headline(300);
                bail!(
                    "bubblewrap does not work here ({said}); allow it user namespaces as docs/security.md says, {OR_NONE}"
                );
            }
            // Each connection of each job takes two.
            let descriptors = getrlimit(Resource::Nofile);
            let _ = setrlimit(Resource::Nofile, Rlimit { current: descriptors.maximum, ..descriptors });
            Ok(program)
        };
        self.bubblewrap.get_or_try_init(probe).await
    }

    /// As the user's files are now, so that a cure needs no restart.
    pub fn tool_settings(&self) -> ToolSettings {
        ToolSettings::read(self.layout.user_home(), &self.environment, &|name| std::env::var_os(name))
    }

    /// The variables are cleared here and not by bubblewrap, whose own would stay readable in `/proc`.
    fn command(&self, program: &Path, place: &Place) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.environment.iter().chain(&place.env).cloned());
        command
    }

    pub fn unconfined(&self, words: &[String], place: &Place, one_stream: bool) -> Result<Process> {
        let (program, arguments) = words.split_first().context("the command is empty")?;
        let mut command = self.command(Path::new(program), place);
        command.args(arguments).envs(&place.plan_env).current_dir(&place.workspace);
        Process::spawn(command, one_stream).with_context(|| format!("cannot start {program}"))
    }

    pub async fn confined(
        &self,
        words: &[String],
        place: &Place,
        one_stream: bool,
        mut policy: Policy,
    ) -> Result<Process> {
        let mut view = self.layout.arguments(place.hidden.as_deref());
        let (caches, mut own_folders) = (caches::add(&mut view, &self.layout, place)?, Vec::new());
        for mount in [&Mount::writable(&place.workspace, WORKSPACE)].into_iter().chain(&place.mounts) {
            view.mount(mount);
            own_folders.extend(mount.writable.then(|| mount.inside.clone()));
        }
        let ToolSettings { mut files, hosts, .. } = self.tool_settings();
        // There they would outlast the job, among the user's own.
        files.retain(|(path, _)| !self.layout.writable().iter().any(|folder| path.starts_with(folder)));
        policy.hosts.operators.extend(hosts);
        let orders = Orders {
            words: words.to_vec(),
            env: place.plan_env.clone(),
            files,
            limits: self.limits,
            open_files: self.open_files,
            own_folders,
            caches,
            operators_folders: self.layout.writable().to_vec(),
        };
        let mut orders_file = File::from(memfd_create("orders", MemfdFlags::CLOEXEC)?);
        orders_file.write_all(&serde_json::to_vec(&orders)?)?;
        orders_file.rewind()?;

        let ((control, other_end), (breach, breach_writer)) = (Control::new()?, std::io::pipe()?);
        let descriptors = [
            (PROGRAM, self.own_program.try_clone()?.into()),
            (ORDERS, orders_file.into()),
            (CONTROL, other_end),
            (BREACH, breach_writer.into()),
        ];
        let mut command = self.command(self.bubblewrap().await?, place);
        command.args(view.words).args(["--remount-ro", "/", "--chdir", WORKSPACE, "--as-pid-1", "--"]);
        command.args([&format!("/proc/self/fd/{PROGRAM}"), MARK]);
        command.fd_mappings(descriptors.map(|(child_fd, parent_fd)| FdMapping { parent_fd, child_fd }).into())?;
        let process = Process::spawn(command, one_stream).context("cannot start bubblewrap")?;
        Ok(process.within(Confined::start(Network::new(control, &policy), policy, place.traffic.clone(), breach)?))
    }
}
