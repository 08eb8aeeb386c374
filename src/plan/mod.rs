//! What a user asks for (the plan) and with which agents and gates (the configuration).

mod config;
mod hosts;
mod message;
mod names;
mod parse;
mod passwords;
mod validate;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use self::config::{
    Agent, CommandLine, Config, Deliver, Delivery, Gate, GateKind, History, Network, Period, Preset, Preview, Scribe,
    Steering, Workspace,
};
pub use self::hosts::HostPattern;
pub use self::message::MessageTemplate;
pub use self::names::{
    AgentName, BadName, Branch, GateName, Identity, InnerPath, RepoAddress, RepoId, RequestId, Role, SubtaskId,
    TokenName,
};
pub use self::parse::{Format, Invalid, null_as_default, parse};
pub use self::passwords::{without_password, without_passwords};
use crate::support::keyword::keywords;
use crate::support::text::Text;

pub const CONFIG_FILE: &str = "reconvene.toml";

/// A plan file, or the body of a `run` message. A configuration table given here replaces that of `reconvene.toml`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    /// What the whole run should achieve.
    pub goal: Text,
    /// An absolute path or a git URL. Required in a message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repo: Option<RepoAddress>,
    /// The branch to deliver to. Default: the repository's current branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Branch>,
    /// The run's id. Sending the same one again has no second effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<Uuid>,
    /// Sending the same message id again has no second effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<RequestId>,
    #[serde(default, deserialize_with = "null_as_default", skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<Text, Text>,
    /// The author of the commits, as `Name <address>`. The command line gives your git identity. Default: the
    /// delivering worker's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<Identity>,
    /// Has an agent draft the subtasks from the goal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft: Option<Drafting>,
    /// With none, and no `draft`, the goal is the one subtask.
    #[serde(default, deserialize_with = "null_as_default")]
    pub subtasks: Vec<SubtaskPlan>,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub agents: Option<Vec<Agent>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gates: Option<Vec<Gate>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steering: Option<Steering>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<Workspace>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivery: Option<Delivery>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scribe: Option<Scribe>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview: Option<Preview>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<Network>,
}

keywords! {
    pub enum Drafting {
        /// A person sees the plan first, on the card `plan_review`.
        Review = "review",
        Run = "run",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
// One shape, whether it is sent or read.
#[schemars(extend("required" = ["id", "prompt"]))]
pub struct SubtaskPlan {
    pub id: SubtaskId,
    /// The commit's subject. Default: the id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<Text>,
    pub prompt: Text,
    #[serde(default, deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<SubtaskId>,
    /// Only agents with this role may write the subtask.
    #[serde(default, deserialize_with = "null_as_default")]
    pub role: Role,
    /// The first author.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentName>,
}

impl SubtaskPlan {
    pub fn title(&self) -> String {
        self.title.as_ref().filter(|title| !title.is_blank()).map_or_else(|| self.id.to_string(), |t| t.headline(200))
    }
}

impl Plan {
    /// Gives a plan with no subtasks its one: the goal.
    pub fn with_default_subtask(mut self) -> Self {
        if self.subtasks.is_empty() && self.draft.is_none() {
            self.subtasks.push(SubtaskPlan {
                id: SubtaskId::goal(),
                title: Some(self.goal.headline(72).into()),
                prompt: self.goal.clone(),
                depends_on: Vec::new(),
                role: Role::default(),
                agent: None,
            });
        }
        self
    }

    /// The configuration that results when this plan's tables replace those of `file`.
    pub fn config_over(&self, file: Config) -> Config {
        Config {
            agents: self.agents.clone().unwrap_or(file.agents),
            gates: self.gates.clone().unwrap_or(file.gates),
            steering: self.steering.clone().unwrap_or(file.steering),
            workspace: self.workspace.clone().unwrap_or(file.workspace),
            delivery: self.delivery.clone().unwrap_or(file.delivery),
            scribe: self.scribe.clone().unwrap_or(file.scribe),
            preview: self.preview.clone().unwrap_or(file.preview),
            network: self.network.clone().unwrap_or(file.network),
        }
    }

    /// This plan with every table spelled out, so that nothing is left to read from the base commit.
    pub fn with_config(self, config: Config) -> Self {
        let Config { agents, gates, steering, workspace, delivery, scribe, preview, network } = config;
        Self {
            agents: Some(agents),
            gates: Some(gates),
            steering: Some(steering),
            workspace: Some(workspace),
            delivery: Some(delivery),
            scribe: Some(scribe),
            preview: Some(preview),
            network: Some(network),
            ..self
        }
    }

    /// The names of the configuration tables that this plan leaves to `reconvene.toml`.
    pub fn tables_left_out(&self) -> Vec<&'static str> {
        let tables = [
            ("agents", self.agents.is_none()),
            ("gates", self.gates.is_none()),
            ("steering", self.steering.is_none()),
            ("workspace", self.workspace.is_none()),
            ("delivery", self.delivery.is_none()),
            ("scribe", self.scribe.is_none()),
            ("preview", self.preview.is_none()),
            ("network", self.network.is_none()),
        ];
        tables.into_iter().filter_map(|(name, absent)| absent.then_some(name)).collect()
    }
}
