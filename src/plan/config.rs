//! The tables of `reconvene.toml`.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AgentName, GateName, HostPattern, InnerPath, MessageTemplate, Role, null_as_default};
use crate::support::keyword::keywords;
use crate::support::text::Text;

/// The contents of `reconvene.toml`. A run freezes its configuration, so no agent can change its own gates.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The roster. Its order breaks ties and decides who takes over.
    pub agents: Vec<Agent>,
    pub gates: Vec<Gate>,
    pub steering: Steering,
    pub workspace: Workspace,
    pub delivery: Delivery,
    pub scribe: Scribe,
    pub preview: Preview,
    pub network: Network,
}

impl Config {
    /// Who drafts a plan: the first agent that also writes.
    pub fn planner(&self) -> Option<&Agent> {
        self.agents.iter().find(|agent| !agent.roles.is_empty()).or(self.agents.first())
    }

    pub fn agent(&self, name: &AgentName) -> Option<&Agent> {
        self.agents.iter().find(|agent| agent.name == *name)
    }
}

/// Give exactly one of `preset`, `command` and `acp`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    pub name: AgentName,
    pub preset: Option<Preset>,
    /// A program that reads its prompt on standard input.
    pub command: Option<CommandLine>,
    /// A program that speaks the Agent Client Protocol.
    pub acp: Option<CommandLine>,
    /// Empty for an agent that only reviews.
    #[serde(default = "default_roles")]
    pub roles: Vec<Role>,
    /// Whether a revision may continue the conversation. Default: true, except for a `command`.
    pub resumable: Option<bool>,
    pub model: Option<Text>,
    /// Added to every prompt.
    pub instructions: Option<Text>,
    #[serde(default, deserialize_with = "null_as_default")]
    pub env: BTreeMap<String, String>,
    /// The longest that a turn may take. Default: 1h.
    pub timeout: Option<Period>,
    /// The longest that it may stay silent. Default: 15m.
    pub idle_timeout: Option<Period>,
    /// How many jobs it may run at once, across all workers and runs.
    #[schemars(range(min = 1))]
    pub max_parallel: Option<u32>,
    /// Regular expressions for its usage-limit messages, beside the built-in ones.
    #[serde(default, deserialize_with = "null_as_default")]
    pub rate_limit_patterns: Vec<String>,
}

fn default_roles() -> Vec<Role> {
    vec![Role::default()]
}

impl Agent {
    pub fn can_resume(&self) -> bool {
        self.resumable.unwrap_or(self.command.is_none())
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.map_or(Duration::from_secs(3_600), |period| period.0)
    }

    pub fn idle_timeout(&self) -> Duration {
        self.idle_timeout.map_or(Duration::from_secs(900), |period| period.0)
    }
}

keywords! {
    pub enum Preset {
        Claude = "claude",
        Codex = "codex",
        Gemini = "gemini",
        Opencode = "opencode",
        Qwen = "qwen",
        Copilot = "copilot",
    }
}

/// A `build-test` gate has a `command`; the others have an `agent`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Gate {
    pub name: GateName,
    pub kind: GateKind,
    pub command: Option<CommandLine>,
    pub agent: Option<AgentName>,
    /// What the reviewer should look for.
    pub instructions: Option<Text>,
    /// Variables for its command, or for its reviewer.
    #[serde(default, deserialize_with = "null_as_default")]
    pub env: BTreeMap<String, String>,
    /// Default: 30m for a command, and the agent's own for a reviewer.
    pub timeout: Option<Period>,
    /// A glob of the JUnit XML or SARIF files that its command writes. The usual test runners need none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
    /// Runs only the tests whose names follow it as arguments, and writes the same report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rerun: Option<CommandLine>,
    /// It does not run on a tree for which one of these gates sends the work back.
    #[serde(default, deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<GateName>,
    /// What it would send back is only shown as advice.
    #[serde(default, deserialize_with = "null_as_default", skip_serializing_if = "std::ops::Not::not")]
    pub advisory: bool,
}

keywords! {
    pub enum GateKind {
        BuildTest = "build-test",
        Rubberduck = "rubberduck",
        Rai = "rai",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Steering {
    /// Revisions of the whole plan before a person is asked.
    pub max_plan_iterations: u32,
    /// Revisions of one subtask before a person is asked.
    pub max_recovery_attempts: u32,
    /// With false, every rejection starts a new conversation.
    pub keep_sessions: bool,
    /// How long after its last turn a conversation may be resumed.
    pub session_retention: Period,
    /// Whether to find the subtask at fault by running a failed gate on parts of the work.
    pub blame: bool,
    /// Whether failures that the base has too are part of the job. Otherwise they lead to the card `base_failing`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fix_failing: bool,
    /// Once agents have reported this much, a person is asked before more is spent.
    pub max_cost_usd: Option<f64>,
    /// Globs for files that the work should not need to change. Default: the usual test and CI paths, and
    /// the files that a gate's command names.
    pub protect: Option<Vec<String>>,
}

impl Default for Steering {
    fn default() -> Self {
        Self {
            max_plan_iterations: 6,
            max_recovery_attempts: 3,
            keep_sessions: true,
            session_retention: Period(Duration::from_secs(24 * 3_600)),
            blame: true,
            fix_failing: false,
            max_cost_usd: None,
            protect: None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Workspace {
    /// Runs before a turn or a gate. With `keep`, it runs again only for a gate's verdict, or when `setup_inputs` change.
    pub setup: Option<CommandLine>,
    /// Globs. Default: the usual manifests and lock files.
    pub setup_inputs: Option<Vec<String>>,
    /// Untracked files to bring from a local repository. They are never committed. A plan may name only those that
    /// the base commit's `reconvene.toml` lists, unless the private stack's own token submits it.
    pub copy: Vec<InnerPath>,
    /// Ignored folders, at any depth, that stay warm between jobs. They are emptied for a command gate's verdict.
    pub keep: Vec<InnerPath>,
    /// Git filters whose files may be committed as they are written. Any other but LFS may be one that encrypts, so
    /// agents cannot change its files. Default: the usual ones that strip notebooks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plain_filters: Option<Vec<String>>,
}

impl Workspace {
    pub fn plain_filters(&self) -> Vec<String> {
        self.plain_filters.clone().unwrap_or_else(|| ["nbstripout", "nb-clean", "nbwipers"].map(String::from).into())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Delivery {
    pub deliver: Deliver,
    pub history: History,
    /// Each commit's message, before its trailers. Default: `{title}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<MessageTemplate>,
    /// Whether to add the author's `Signed-off-by`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub sign_off: bool,
}

keywords! {
    #[derive(Default)]
    pub enum Deliver {
        /// Fast-forward the target.
        #[default]
        Merge = "merge",
        /// Push the integration branch.
        Branch = "branch",
        /// Push it, open a pull request, and go on from its comments and checks.
        PullRequest = "pull-request",
    }
}

keywords! {
    #[derive(Default)]
    pub enum History {
        /// One commit for each subtask.
        #[default]
        Subtasks = "subtasks",
        Squash = "squash",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Scribe {
    /// After delivery, this agent writes down what the feedback teaches about the repository.
    pub agent: Option<AgentName>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Preview {
    /// Serves the tree under review on `$HOST` and `$PORT`.
    pub command: Option<CommandLine>,
    /// How long it may take to start listening. Default: 5m.
    pub timeout: Option<Period>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    /// Public hosts that jobs may reach, beside their agent's and the package registries: `HOST` or `HOST:PORT`, with
    /// `*` for any characters. A plan may name only those that the base commit's `reconvene.toml` lists, unless a token
    /// with the scope `review` submits it.
    pub hosts: Vec<HostPattern>,
}

/// A string goes to `sh -c`; a list is a program and its arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a command is a string, or a list of strings")]
pub enum CommandLine {
    Shell(String),
    Words(Vec<String>),
}

impl CommandLine {
    pub fn words(&self) -> Vec<String> {
        match self {
            Self::Shell(script) => vec!["sh".into(), "-c".into(), script.clone()],
            Self::Words(words) => words.clone(),
        }
    }
}

impl Display for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shell(script) => f.write_str(script),
            Self::Words(words) => f.write_str(&shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()),
        }
    }
}

/// A duration such as `90s` or `2h`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Period(
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub Duration,
);

impl std::str::FromStr for Period {
    type Err = humantime::DurationError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        humantime::parse_duration(text).map(Self)
    }
}
