//! The checks that span more than one key.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;
use std::time::Duration;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::{Agent, AgentName, CommandLine, Config, Gate, GateKind, Invalid, MessageTemplate, Period, Plan};
use crate::support::limits;
use crate::support::text::list;

type Checked = Result<(), Invalid>;

fn require(holds: bool, key: impl FnOnce() -> String, problem: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(Invalid::at(key(), problem())) }
}

/// `check!(condition, "key {i}", "problem")`, with both texts formatted only on failure.
macro_rules! check {
    ($holds:expr, $key:literal, $($problem:tt)+) => {
        require($holds, || format!($key), || format!($($problem)+))?
    };
}

impl Plan {
    /// Checks all that can be known before `reconvene.toml` is read.
    pub fn validate_alone(&self) -> Checked {
        check!(!self.goal.is_blank(), "goal", "it is empty; say what the run should achieve");
        let size = self.subtasks.len();
        check!(size <= limits::SUBTASKS, "subtasks", "{size} is over the limit of 2,000 subtasks; split the plan");
        check!(self.draft.is_none() || size == 0, "draft", "the plan has subtasks already; leave out one or the other");
        self.validate_graph()?;
        let own = self.config_over(Config::default());
        own.validate_tables()?;
        self.validate_labels(&own)?;
        if self.agents.is_some() { self.validate_references(&own) } else { Ok(()) }
    }

    pub fn validate_with(&self, config: &Config) -> Checked {
        self.validate_alone()?;
        config.validate_tables()?;
        self.validate_labels(config)?;
        self.validate_references(config)
    }

    fn validate_labels(&self, config: &Config) -> Checked {
        for name in config.delivery.message.iter().flat_map(MessageTemplate::labels) {
            check!(
                self.labels.get(&name).is_some_and(|value| !value.is_blank()),
                "labels",
                "delivery.message needs the label `{name}`; add it to the plan, or give `reconvene run --label {name}=VALUE`"
            );
        }
        Ok(())
    }

    fn validate_graph(&self) -> Checked {
        if let Some((i, id)) = first_repeat(self.subtasks.iter().map(|subtask| &subtask.id)) {
            check!(false, "subtasks[{i}].id", "duplicate id `{id}`; give each subtask its own");
        }
        let mut graph = DiGraph::<(), ()>::new();
        let nodes: HashMap<_, _> = self.subtasks.iter().map(|subtask| (&subtask.id, graph.add_node(()))).collect();
        let ids = || list(self.subtasks.iter().map(|subtask| &subtask.id));
        for (i, subtask) in self.subtasks.iter().enumerate() {
            check!(!subtask.prompt.is_blank(), "subtasks[{i}].prompt", "it is empty; say what the author should do");
            for id in &subtask.depends_on {
                check!(
                    nodes.contains_key(id),
                    "subtasks[{i}].depends_on",
                    "unknown subtask `{id}`; use one of {}",
                    ids()
                );
                check!(
                    *id != subtask.id,
                    "subtasks[{i}].depends_on",
                    "`{id}` depends on itself, which is a cycle; remove it"
                );
                graph.add_edge(NodeIndex::new(i), nodes[id], ());
            }
        }
        if let Some(cycle) = first_cycle(&graph) {
            let (i, members) = (cycle[0], list(cycle.iter().map(|&place| &self.subtasks[place].id)));
            check!(
                false,
                "subtasks[{i}].depends_on",
                "{members} depend on each other in a cycle; remove one dependency"
            );
        }
        Ok(())
    }

    fn validate_references(&self, config: &Config) -> Checked {
        check!(
            !config.agents.is_empty(),
            "agents",
            "there are none; add [[agents]] to reconvene.toml, or run `reconvene init`"
        );
        let find = |name: &AgentName, key: String| {
            let roster = || list(config.agents.iter().map(|agent| &agent.name));
            config
                .agent(name)
                .ok_or_else(|| Invalid::at(key, format!("unknown agent `{name}`; use one of {}", roster())))
        };
        for (i, subtask) in self.subtasks.iter().enumerate() {
            let role = &subtask.role;
            if let Some(name) = &subtask.agent {
                let fits = find(name, format!("subtasks[{i}].agent"))?.roles.contains(role);
                check!(fits, "subtasks[{i}].agent", "`{name}` lacks the role `{role}`; add it to that agent's roles");
            }
            let served = config.agents.iter().any(|agent| agent.roles.contains(role));
            check!(served, "subtasks[{i}].role", "no agent has the role `{role}`; add it to an agent's roles");
        }
        for (i, name) in config.gates.iter().enumerate().filter_map(|(i, gate)| Some((i, gate.agent.as_ref()?))) {
            find(name, format!("gates[{i}].agent"))?;
        }
        config.scribe.agent.iter().try_for_each(|name| find(name, "scribe.agent".into()).map(drop))
    }
}

impl Config {
    /// Checks a `reconvene.toml` by itself.
    pub fn validate(&self) -> Checked {
        self.validate_tables()?;
        Plan::default().validate_references(self)
    }

    fn validate_tables(&self) -> Checked {
        if let Some((i, name)) = first_repeat(self.agents.iter().map(|agent| &agent.name)) {
            check!(false, "agents[{i}].name", "duplicate name `{name}`; give each agent its own");
        }
        if let Some((i, name)) = first_repeat(self.gates.iter().map(|gate| &gate.name)) {
            check!(false, "gates[{i}].name", "duplicate name `{name}`; give each gate its own");
        }
        self.agents.iter().enumerate().try_for_each(|(i, agent)| validate_agent(i, agent))?;
        self.gates.iter().enumerate().try_for_each(|(i, gate)| validate_gate(i, gate))?;
        self.validate_gate_order()?;
        let steering = &self.steering;
        check!(steering.max_plan_iterations <= 1_000, "steering.max_plan_iterations", "the limit is 1,000");
        check!(steering.max_recovery_attempts <= 1_000, "steering.max_recovery_attempts", "the limit is 1,000");
        let sane_cost = steering.max_cost_usd.is_none_or(|dollars| dollars > 0.0 && dollars < 1e9);
        check!(sane_cost, "steering.max_cost_usd", "give an amount above 0, or leave it out for no limit");
        let retention = Some(steering.session_retention).filter(|period| !period.0.is_zero());
        validate_period("steering.session_retention".into(), retention)?;
        validate_globs("steering.protect", &steering.protect)?;
        validate_globs("workspace.setup_inputs", &self.workspace.setup_inputs)?;
        validate_command("workspace.setup".into(), &self.workspace.setup)?;
        if let Some(fault) = self.delivery.message.as_ref().and_then(MessageTemplate::fault) {
            check!(false, "delivery.message", "{fault}");
        }
        check!(self.network.hosts.len() <= 200, "network.hosts", "the limit is 200; a `*` can stand for several");
        validate_period("preview.timeout".into(), self.preview.timeout)?;
        validate_command("preview.command".into(), &self.preview.command)
    }

    fn validate_gate_order(&self) -> Checked {
        let mut graph = DiGraph::<(), ()>::new();
        let nodes: HashMap<_, _> = self.gates.iter().map(|gate| (&gate.name, graph.add_node(()))).collect();
        let names = || list(self.gates.iter().map(|gate| &gate.name));
        for (i, gate) in self.gates.iter().enumerate() {
            for name in &gate.after {
                check!(nodes.contains_key(name), "gates[{i}].after", "unknown gate `{name}`; use one of {}", names());
                check!(*name != gate.name, "gates[{i}].after", "`{name}` comes after itself; remove it");
                graph.add_edge(NodeIndex::new(i), nodes[name], ());
            }
        }
        if let Some(cycle) = first_cycle(&graph) {
            let (i, members) = (cycle[0], list(cycle.iter().map(|&place| &self.gates[place].name)));
            check!(false, "gates[{i}].after", "{members} come after each other in a cycle; remove one");
        }
        Ok(())
    }
}

fn validate_agent(i: usize, agent: &Agent) -> Checked {
    let ways = [agent.preset.is_some(), agent.command.is_some(), agent.acp.is_some()];
    check!(
        ways.iter().filter(|&&given| given).count() == 1,
        "agents[{i}]",
        "give exactly one of preset, command and acp"
    );
    check!(agent.max_parallel != Some(0), "agents[{i}].max_parallel", "with 0 it would never run; give 1 or more");
    validate_env(format!("agents[{i}].env"), &agent.env)?;
    for pattern in &agent.rate_limit_patterns {
        let valid = !pattern.contains('\0') && regex::Regex::new(pattern).is_ok();
        check!(valid, "agents[{i}].rate_limit_patterns", "{pattern:?} is not a regular expression");
    }
    validate_command(format!("agents[{i}].command"), &agent.command)?;
    validate_command(format!("agents[{i}].acp"), &agent.acp)?;
    validate_period(format!("agents[{i}].timeout"), agent.timeout)?;
    validate_period(format!("agents[{i}].idle_timeout"), agent.idle_timeout)
}

fn validate_gate(i: usize, gate: &Gate) -> Checked {
    let (kind, given) = (gate.kind, (gate.command.is_some(), gate.agent.is_some()));
    match kind {
        GateKind::BuildTest => {
            check!(given == (true, false), "gates[{i}]", "a {kind} gate takes a command and no agent")
        }
        GateKind::Rubberduck | GateKind::Rai => {
            check!(given == (false, true), "gates[{i}]", "a {kind} gate takes an agent and no command");
            check!(
                gate.report.is_none() && gate.rerun.is_none(),
                "gates[{i}]",
                "a {kind} gate takes no report or rerun"
            );
        }
    }
    validate_env(format!("gates[{i}].env"), &gate.env)?;
    validate_command(format!("gates[{i}].command"), &gate.command)?;
    validate_command(format!("gates[{i}].rerun"), &gate.rerun)?;
    if let Some(glob) = &gate.report {
        validate_globs(&format!("gates[{i}].report"), &Some(vec![glob.clone()]))?;
        let is_inside = !glob.trim().is_empty() && !glob.starts_with('/') && !glob.split('/').any(|part| part == "..");
        check!(is_inside, "gates[{i}].report", "give a path from the top of the repository, such as `build/*.xml`");
    }
    validate_period(format!("gates[{i}].timeout"), gate.timeout)
}

fn validate_env(key: String, env: &BTreeMap<String, String>) -> Checked {
    for (name, value) in env {
        let plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        check!(plain && !value.contains('\0'), "{key}", "{name:?} cannot be set as a variable");
        check!(!name.starts_with("RECONVENE_"), "{key}", "{name} is the worker's to set; choose another name");
    }
    Ok(())
}

fn validate_command(key: String, command: &Option<CommandLine>) -> Checked {
    let Some(command) = command else { return Ok(()) };
    let first = match command {
        CommandLine::Shell(script) => Some(script),
        CommandLine::Words(words) => words.first(),
    };
    check!(first.is_some_and(|word| !word.trim().is_empty()), "{key}", "it is empty; name the program to run");
    check!(!command.words().iter().any(|word| word.contains('\0')), "{key}", "a command cannot hold a NUL character");
    Ok(())
}

fn validate_period(key: String, period: Option<Period>) -> Checked {
    let sane = Duration::from_millis(1)..=Duration::from_secs(366 * 24 * 3_600);
    check!(period.is_none_or(|period| sane.contains(&period.0)), "{key}", "give a time between 1ms and a year");
    Ok(())
}

fn validate_globs(key: &str, globs: &Option<Vec<String>>) -> Checked {
    for glob in globs.iter().flatten() {
        check!(!glob.contains('\0') && globset::Glob::new(glob).is_ok(), "{key}", "{glob:?} is not a glob");
    }
    Ok(())
}

/// The places of its members, in order.
fn first_cycle(graph: &DiGraph<(), ()>) -> Option<Vec<usize>> {
    let mut cycle = kosaraju_scc(graph).into_iter().find(|group| group.len() > 1)?;
    cycle.sort();
    Some(cycle.into_iter().map(NodeIndex::index).collect())
}

fn first_repeat<T: Copy + Eq + Hash>(items: impl Iterator<Item = T>) -> Option<(usize, T)> {
    let mut seen = HashSet::new();
    items.enumerate().find(|&(_, item)| !seen.insert(item))
}
