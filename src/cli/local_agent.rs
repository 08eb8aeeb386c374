//! Running an agent or a gate from the command line itself, confined as a worker would confine it.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::client::context::Context;
use super::project::Project;
use crate::agent::{AgentCall, Session};
use crate::git::{Checkout, RepoCache, tree_of};
use crate::home::Home;
use crate::plan::{Agent, Branch, Config};
use crate::sandbox::network::{Hosts, Traffic};
use crate::sandbox::{Notices, Place, Sandbox};
use crate::settings::Confinement;
use crate::stack::Stack;
use crate::support::output::Log;
use crate::workspace::Site;

#[derive(Args)]
pub struct LocalOptions {
    #[command(flatten)]
    confinement: Confinement,
}

pub struct Local {
    pub home: Home,
    pub sandbox: Sandbox,
    pub log: Log,
    pub notices: Notices,
    pub stop: CancellationToken,
}

/// Of the branch that the project is on.
pub struct LastCommit {
    pub cache: RepoCache,
    pub branch: Branch,
    pub checkout: Checkout,
}

impl LocalOptions {
    /// What is not given is as `up` remembers it.
    pub fn set_up(&self, context: &Context) -> Result<Local> {
        let home = context.home()?;
        let remembered = Stack::find(&home)?.map(|stack| stack.settings.confinement).unwrap_or_default();
        let sandbox = crate::settings::overlay(&remembered, &self.confinement)?.sandbox(&home)?;
        Ok(Local { home, sandbox, log: Log::default(), notices: Notices::default(), stop: CancellationToken::new() })
    }
}

impl Local {
    pub fn session(&self) -> Result<Session> {
        Session::passing(&self.home, Uuid::new_v4())
    }

    pub fn place(&self, workspace: &Path, config: &Config) -> Place {
        Place {
            workspace: workspace.to_owned(),
            caches: self.home.path().join("cache/packages"),
            hosts: Hosts { public: config.network.hosts.clone(), ..Hosts::default() },
            traffic: Traffic::new(self.notices.clone()),
            ..Place::default()
        }
    }

    pub async fn last_commit(&self, project: &Project) -> Result<LastCommit> {
        let cache = RepoCache::open(&self.home, &project.address).await?;
        let branch = match project.target(None).await? {
            Some(branch) => branch,
            None => cache.current_branch().await?,
        };
        let head = cache.fetch_branch(branch.as_str()).await?;
        let checkout = Checkout { tree: cache.with(move |store| tree_of(store, head)).await?, head };
        Ok(LastCommit { cache, branch, checkout })
    }

    pub fn site<'a>(&'a self, project: &'a Project, target: &'a Branch, config: &'a Config) -> Site<'a> {
        Site {
            sandbox: &self.sandbox,
            home: &self.home,
            repo: &project.address,
            target,
            settings: &config.workspace,
            hosts: config.network.hosts.clone(),
            variables: Vec::new(),
            may_read: Arc::new(|_| true),
            log: &self.log,
            notices: &self.notices,
            stop: &self.stop,
        }
    }

    pub fn call<'a>(&'a self, agent: &'a Agent, place: Place, session: &'a Session) -> AgentCall<'a> {
        AgentCall::new(agent, &self.sandbox, place, session, &self.log, &self.stop)
    }
}
