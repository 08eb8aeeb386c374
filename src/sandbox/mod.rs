//! Running agents and gates confined: what they see, what they inherit, and how they are ended.

mod caches;
mod environment;
mod lifeline;
mod process;
mod visible;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use tokio::process::Command;
use tokio::sync::OnceCell;

pub use self::environment::inherited;
use self::lifeline::Lifeline;
pub use self::process::{Deadlines, Exit, Process, Stream};
use self::visible::Layout;
use crate::home::Home;
use crate::run::WORKSPACE;
use crate::support::keyword::keywords;
use crate::support::text::Text;

keywords! {
    pub enum SandboxKind {
        Bubblewrap = "bubblewrap",
        None = "none",
    }
}

pub struct Sandbox {
    kind: SandboxKind,
    layout: Layout,
    environment: Vec<(OsString, OsString)>,
    bubblewrap: OnceCell<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Mount {
    pub host: PathBuf,
    pub inside: PathBuf,
    pub writable: bool,
}

impl Mount {
    pub fn read_only(host: impl Into<PathBuf>, inside: impl Into<PathBuf>) -> Self {
        Self { host: host.into(), inside: inside.into(), writable: false }
    }

    pub fn writable(host: impl Into<PathBuf>, inside: impl Into<PathBuf>) -> Self {
        Self { writable: true, ..Self::read_only(host, inside) }
    }
}

/// Where a job's programs run, and what they get beside the basics.
#[derive(Clone, Debug, Default)]
pub struct Place {
    pub workspace: PathBuf,
    /// Holds this place's package caches.
    pub caches: PathBuf,
    /// The user's checkout, which is hidden even if it lies within something visible.
    pub hidden: Option<PathBuf>,
    pub mounts: Vec<Mount>,
    /// From the worker. It may hold secrets, so it never appears in an argument.
    pub env: Vec<(OsString, OsString)>,
    /// From the plan. It takes effect only inside, where `LD_PRELOAD` can do no harm.
    pub plan_env: BTreeMap<String, String>,
}

impl Place {
    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.into(), value.into()));
    }
}

impl Sandbox {
    pub fn new(kind: SandboxKind, home: &Home, pass_env: &[String], writable: &[PathBuf]) -> Result<Self> {
        let layout = Layout::discover(home, writable)?;
        let environment = environment::basics(layout.user_home(), pass_env)?;
        Ok(Self { kind, layout, environment, bubblewrap: OnceCell::new() })
    }

    pub fn confines(&self) -> bool {
        self.kind == SandboxKind::Bubblewrap
    }

    pub fn user_home(&self) -> &Path {
        self.layout.user_home()
    }

    /// Whether mounting `folder`, a real path, would uncover the home, the worker's own files or the user's checkout.
    pub fn holds_secrets(&self, folder: &Path, place: &Place) -> bool {
        let mut secrets = [self.user_home(), self.layout.state()].into_iter().chain(place.hidden.as_deref());
        secrets.any(|secret| secret.canonicalize().is_ok_and(|real| real.starts_with(folder)))
    }

    /// Adds the mount, and returns the path by which the program will reach it.
    pub fn share(&self, place: &mut Place, mount: Mount) -> PathBuf {
        let path = if self.confines() { mount.inside.clone() } else { mount.host.clone() };
        place.mounts.push(mount);
        path
    }

    /// The workspace, as the program sees it.
    pub fn workspace_inside<'a>(&self, place: &'a Place) -> &'a Path {
        if self.confines() { Path::new(WORKSPACE) } else { &place.workspace }
    }

    /// Fails, with the cure, where programs cannot be confined and should be.
    pub async fn check(&self) -> Result<()> {
        if self.confines() { self.bubblewrap().await.map(drop) } else { Ok(()) }
    }

    async fn bubblewrap(&self) -> Result<&PathBuf> {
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
            Ok(program)
        };
        self.bubblewrap.get_or_try_init(probe).await
    }

    /// With `one_stream`, standard error goes to standard output, in the order written.
    pub async fn spawn(&self, words: &[String], place: &Place, one_stream: bool) -> Result<Process> {
        let (program, arguments) = words.split_first().context("the command is empty")?;
        let mut command = Command::new(if self.confines() { self.bubblewrap().await? } else { Path::new(program) });
        // Cleared here and not by bubblewrap, whose own environment would stay readable in /proc/1/environ.
        command.env_clear().envs(self.environment.iter().chain(&place.env).cloned());
        let lifeline = self.confines().then(Lifeline::new).transpose()?;
        if let Some(lifeline) = &lifeline {
            let mut view = self.layout.arguments(place.hidden.as_deref());
            caches::add(&mut view, &self.layout, place)?;
            view.mount(&Mount::writable(&place.workspace, WORKSPACE));
            place.mounts.iter().for_each(|mount| view.mount(mount));
            command.args(view.words);
            command.args(place.plan_env.iter().flat_map(|(name, value)| ["--setenv", name, value]));
            command.args(["--remount-ro", "/", "--chdir", WORKSPACE, "--"]).args(lifeline.watcher()).arg(program);
        } else {
            command.envs(&place.plan_env).current_dir(&place.workspace);
        }
        command.args(arguments);
        let mut process = Process::spawn(command, one_stream).with_context(|| format!("cannot start {program}"))?;
        process.lifeline = lifeline.map(Lifeline::into_held_end);
        Ok(process)
    }
}
