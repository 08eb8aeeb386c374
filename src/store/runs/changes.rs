//! The rows that a commit changes, as JSON, in which many runs' rows fit in one parameter for each table.

use serde::Serialize;
use uuid::Uuid;

use super::commit::Commit;
use super::rows::*;
use crate::plan::{AgentName, Config, Plan};
use crate::run::PlanStatus;
use crate::store::queue::requests::ReceiptRow;

/// Each table of a run's rows, with the columns that a later step may change.
#[rustfmt::skip]
pub(crate) const TABLES: [(&str, &[&str]); 7] = [
    ("subtasks", &[
        "status", "depends_on", "assigned_agent", "locked_out_agents", "recovery_attempts", "turns", "failures_in_a_row",
        "last_failure", "given_up", "child_run_id", "conversation_host", "conversation_used_at", "work", "draft",
        "instructions", "job",
    ]),
    ("directives", &["status", "round", "implicated"]),
    ("rounds", &["results", "rejected"]),
    // `held` and `seen_at` start afresh: a claim starts the lease, and a requeue is a new offer.
    ("jobs", &[
        "status", "attempt", "losses", "pause_reason", "paused_until", "paused_seconds", "cut_short", "input_tokens",
        "output_tokens", "cost_micros", "held", "seen_at",
    ]),
    ("events", &[]),
    ("plans", &[]),
    ("configs", &[]),
];

pub(crate) struct Changes {
    pub run: Uuid,
    pub is_new: bool,
    pub head: String,
    /// A step claims a job that a rate limit on its agent holds back.
    pub starts_agent: bool,
    /// A step claims a job that an earlier delivery to the same target holds back.
    pub starts_delivery: bool,
    pub receipt: Option<String>,
    pub rows: [Vec<String>; TABLES.len()],
}

/// The run's own row, and the conditions on which it is written.
#[derive(Serialize)]
struct Guarded<'a> {
    id: Uuid,
    expected: PlanStatus,
    started_agents: Vec<&'a AgentName>,
    starts_delivery: bool,
    #[serde(flatten)]
    head: HeadRow,
    #[serde(flatten)]
    about: Option<About>,
}

/// The columns that only a new run brings.
#[derive(Serialize)]
struct About {
    goal: String,
    repo: String,
    labels: serde_json::Value,
}

#[derive(Serialize)]
struct PlanRow<'a> {
    run_id: Uuid,
    repo: &'a str,
    plan: &'a Plan,
}

#[derive(Serialize)]
struct ConfigRow<'a> {
    run_id: Uuid,
    config: &'a Config,
}

impl Changes {
    pub fn new(commit: &Commit) -> Self {
        let (Commit { run, before, events, receipt, .. }, version) = (commit, commit.version);
        let (run_id, is_new, freezes_config) =
            (run.id.0, version == 0, before.base.is_none() && run.head.base.is_some());
        let guarded = Guarded {
            id: run_id,
            expected: before.plan_status(),
            started_agents: commit.started_agents().collect(),
            starts_delivery: commit.starts_delivery(),
            head: HeadRow::new(&run.head, version + 1),
            about: is_new.then(|| About {
                goal: run.plan.goal.shortened(2_000).to_string(),
                repo: run.repo.to_string(),
                labels: json(&run.plan.labels),
            }),
        };
        macro_rules! changed {
            ($table:ident, $row:ident) => {
                run.$table.changed().map(|(id, row)| written(&$row::new(run, version + 1, id, row))).collect()
            };
        }
        Self {
            run: run_id,
            is_new,
            head: written(&guarded),
            starts_agent: !guarded.started_agents.is_empty(),
            starts_delivery: guarded.starts_delivery,
            receipt: receipt.as_ref().map(|(receipt, reply)| written(&ReceiptRow::new(receipt, reply))),
            rows: [
                changed!(subtasks, SubtaskRow),
                changed!(directives, DirectiveRow),
                changed!(rounds, RoundRow),
                changed!(jobs, JobRow),
                events.iter().map(|event| written(&EventRow::new(event))).collect(),
                Vec::from_iter(is_new.then(|| written(&PlanRow { run_id, repo: run.repo.as_str(), plan: &run.plan }))),
                Vec::from_iter(freezes_config.then(|| written(&ConfigRow { run_id, config: &run.config }))),
            ],
        }
    }

    pub fn bytes(&self) -> usize {
        self.rows.iter().flatten().map(String::len).sum()
    }
}

pub(crate) fn written(row: &impl Serialize) -> String {
    serde_json::to_string(row).expect("stored types have only string keys")
}
