//! A workspace made ready for one job: checked out, set up, and described to the sandbox.

mod gate;
mod setup;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

pub use self::gate::{CannotStart, GateRun};
pub use self::setup::setup_inputs;
use crate::git::{Checkout, Kept, RepoCache, Slot, SlotClass, blocking};
use crate::home::Home;
use crate::plan::{self, Branch, HostPattern, RepoAddress};
use crate::sandbox::network::{Hosts, Traffic};
use crate::sandbox::{Mount, Notices, Place, Sandbox};
use crate::support::output::Log;
use crate::support::text::Text;

/// What is the same for every workspace that one job opens.
#[derive(Clone)]
pub struct Site<'a> {
    pub sandbox: &'a Sandbox,
    pub home: &'a Home,
    pub repo: &'a RepoAddress,
    pub target: &'a Branch,
    pub settings: &'a plan::Workspace,
    /// Those of `[network]`.
    pub hosts: Vec<HostPattern>,
    /// For `setup` as well as for the job's own program.
    pub variables: Vec<(&'static str, String)>,
    /// Whether a submodule may be fetched from there.
    pub may_read: Arc<dyn Fn(&RepoAddress) -> bool + Send + Sync + 'a>,
    pub log: &'a Log,
    pub notices: &'a Notices,
    pub stop: &'a CancellationToken,
}

pub struct Workspace {
    pub slot: Slot,
    pub place: Place,
    /// Why `setup` failed, if it did.
    pub setup_fault: Option<Text>,
}

impl<'a> Site<'a> {
    pub fn logging_to(&self, log: &'a Log) -> Self {
        Self { log, ..self.clone() }
    }

    pub async fn open(&self, cache: &RepoCache, class: SlotClass, checkout: Checkout, kept: Kept) -> Result<Workspace> {
        self.sandbox.check().await?;
        let keep = (&self.settings.keep[..], kept);
        let mut slot = Slot::open(cache, class, checkout, self.target, keep, &*self.may_read).await?;
        let (home, settings, users_own) =
            (self.home.clone(), self.settings.clone(), self.repo.local_path().map(PathBuf::from));
        let hidden = users_own.clone();
        let (slot, recipe) = blocking(move || {
            if let Some(source) = &users_own {
                settings.copy.iter().try_for_each(|path| slot.bring(source, path, &home))?;
            }
            let recipe = setup::needed(&slot, &settings)?;
            Ok((slot, recipe))
        })
        .await?;

        let mut place = Place {
            workspace: slot.files(),
            caches: cache.packages(class.as_str()),
            name: slot.name(),
            hidden,
            mounts: cache.borrowed().map(|folder| Mount::read_only(&folder, &folder)).collect(),
            hosts: Hosts { public: self.hosts.clone(), ..Hosts::default() },
            traffic: Traffic::new(self.notices.clone()),
            ..Place::default()
        };
        self.variables.iter().for_each(|(name, value)| place.set(name, value));
        let mut workspace = Workspace { slot, place, setup_fault: None };
        let Some((command, recipe)) = self.settings.setup.as_ref().zip(recipe) else { return Ok(workspace) };
        workspace.setup_fault = setup::run(self, command, &workspace.place).await?;
        blocking(move || {
            workspace.slot.note_planted()?;
            if workspace.setup_fault.is_none() {
                workspace.slot.record_setup(recipe)?;
            }
            Ok(workspace)
        })
        .await
    }
}
