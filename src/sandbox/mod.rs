//! Running agents and gates confined: what they see, what they inherit, what they reach, and how they are ended.

mod caches;
mod environment;
mod init;
mod launcher;
mod limits;
pub mod network;
mod notices;
mod place;
mod process;
mod registries;
mod tool_settings;
mod visible;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use futures::FutureExt;

pub use self::environment::{REGISTRY_VARIABLES, inherited};
pub use self::init::{COMPLAINT, take_over_if_first};
use self::launcher::Launcher;
pub use self::limits::{Limit, Limits, free_bytes};
use self::network::Policy;
pub use self::notices::Notices;
pub use self::place::{Mount, Place};
pub use self::process::{Deadlines, Exit, Process, Stream};
use self::registries::Registries;
pub use self::tool_settings::ToolSettings;
use self::visible::Layout;
use crate::home::Home;
use crate::plan::HostPattern;
use crate::run::WORKSPACE;
use crate::support::keyword::keywords;

keywords! {
    pub enum SandboxKind {
        Bubblewrap = "bubblewrap",
        None = "none",
    }
}

/// What the operator gives every job, beside the basics.
pub struct Grants<'a> {
    pub variables: &'a [String],
    pub readable: &'a [PathBuf],
    pub writable: &'a [PathBuf],
    pub hosts: &'a [HostPattern],
    pub limits: Limits,
}

pub struct Sandbox {
    kind: SandboxKind,
    launcher: Arc<Launcher>,
    registries: Arc<Registries>,
    hosts: Vec<HostPattern>,
}

impl Sandbox {
    pub fn new(kind: SandboxKind, home: &Home, grants: &Grants) -> Result<Self> {
        let layout = Layout::discover(home, grants.readable, grants.writable)?;
        let environment = environment::basics(layout.user_home(), grants.variables, kind == SandboxKind::Bubblewrap)?;
        let launcher = Arc::new(Launcher::new(layout, environment, grants.limits)?);
        let registries = Arc::new(Registries::new(Arc::clone(&launcher), home.clone()));
        Ok(Self { kind, launcher, registries, hosts: grants.hosts.to_vec() })
    }

    pub fn confines(&self) -> bool {
        self.kind == SandboxKind::Bubblewrap
    }

    pub fn user_home(&self) -> &Path {
        self.launcher.layout.user_home()
    }

    pub fn limits(&self) -> Limits {
        self.launcher.limits
    }

    /// The variables that every job has.
    pub fn environment(&self) -> &[(OsString, OsString)] {
        &self.launcher.environment
    }

    pub fn tool_settings(&self) -> ToolSettings {
        self.launcher.tool_settings()
    }

    /// Whether mounting `folder`, a real path, would uncover the home, the worker's own files or the user's checkout.
    pub fn holds_secrets(&self, folder: &Path, place: &Place) -> bool {
        let mut secrets = [self.user_home(), self.launcher.layout.state()].into_iter().chain(place.hidden.as_deref());
        secrets.any(|secret| secret.canonicalize().is_ok_and(|real| real.starts_with(folder)))
    }

    /// Whether every confined program sees this path.
    pub fn shows(&self, path: &Path) -> bool {
        self.launcher.layout.shows(path)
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
        if self.confines() { self.launcher.bubblewrap().await.map(drop) } else { Ok(()) }
    }

    /// With `one_stream`, standard error goes to standard output, in the order written.
    pub async fn spawn(&self, words: &[String], place: &Place, one_stream: bool) -> Result<Process> {
        if !self.confines() {
            return self.launcher.unconfined(words, place, one_stream);
        }
        let (mut hosts, registries) = (place.hosts.clone(), Arc::clone(&self.registries));
        hosts.operators.extend_from_slice(&self.hosts);
        let is_registry = Box::new(move |host| Arc::clone(&registries).include(host).boxed());
        self.launcher.confined(words, place, one_stream, Policy { hosts, is_registry }).await
    }
}
