//! Running an agent from the command line itself, confined as a worker would confine it.

use std::path::Path;

use anyhow::Result;
use clap::Args;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::client::context::Context;
use crate::agent::{AgentCall, Session};
use crate::home::Home;
use crate::plan::Agent;
use crate::sandbox::{Place, Sandbox};
use crate::settings::Confinement;
use crate::stack::Stack;
use crate::support::output::Log;

#[derive(Args)]
pub struct LocalOptions {
    #[command(flatten)]
    confinement: Confinement,
}

pub struct Local {
    pub home: Home,
    pub sandbox: Sandbox,
    log: Log,
    pub stop: CancellationToken,
}

impl LocalOptions {
    /// What is not given is as `up` remembers it.
    pub fn set_up(&self, context: &Context) -> Result<Local> {
        let home = context.home()?;
        let remembered = Stack::find(&home)?.map(|stack| stack.settings.confinement).unwrap_or_default();
        let sandbox = crate::settings::overlay(&remembered, &self.confinement)?.sandbox(&home)?;
        Ok(Local { home, sandbox, log: Log::default(), stop: CancellationToken::new() })
    }
}

impl Local {
    pub fn session(&self) -> Result<Session> {
        Session::passing(&self.home, Uuid::new_v4())
    }

    pub fn place(&self, workspace: &Path) -> Place {
        Place { workspace: workspace.to_owned(), caches: self.home.path().join("cache/packages"), ..Place::default() }
    }

    pub fn call<'a>(&'a self, agent: &'a Agent, place: Place, session: &'a Session) -> AgentCall<'a> {
        AgentCall::new(agent, &self.sandbox, place, session, &self.log, &self.stop)
    }
}
