//! The rows that a step changed, and the one statement that writes them if no rival has come first.

use std::sync::LazyLock;

use anyhow::Result;
use diesel::sql_types;
use diesel_async::{AsyncPgConnection, RunQueryDsl};
use serde::Serialize;
use uuid::Uuid;

use super::prepared::prepared;
use super::rows::*;
use crate::run::{Event, Head, PlanStatus, Run};

/// Each table of a run's rows, with the columns that a later step may change.
#[rustfmt::skip]
const TABLES: [(&str, &[&str]); 6] = [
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
    ("configs", &[]),
];

/// The values of the columns that no row brings.
const UNSAID: &str = r#"'{"seen_at": "now", "created_at": "now", "published": false}'::jsonb"#;

/// As JSON, in which many runs' rows fit in one parameter for each table.
pub(super) struct Changes {
    pub run: Uuid,
    head: String,
    rows: [Vec<String>; TABLES.len()],
}

#[derive(Serialize)]
struct Guarded {
    id: Uuid,
    expected: PlanStatus,
    #[serde(flatten)]
    head: HeadRow,
}

/// What to do about a run whose row a rival has locked.
#[derive(Clone, Copy)]
pub(super) enum Locked {
    Wait,
    /// For many runs at once: one frozen rival must not hold up the others, and two groups must not deadlock.
    Skip,
}

impl Changes {
    /// `version` is that of the run before the step.
    pub fn new(run: &Run, before: &Head, version: i64, events: &[Event]) -> Self {
        let (expected, freezes_config) = (before.plan_status(), before.base.is_none() && run.head.base.is_some());
        macro_rules! changed {
            ($table:ident, $row:ident) => {
                run.$table.changed().map(|(id, row)| written(&$row::new(run, version + 1, id, row))).collect()
            };
        }
        Self {
            run: run.id.0,
            head: written(&Guarded { id: run.id.0, expected, head: HeadRow::new(&run.head, version + 1) }),
            rows: [
                changed!(subtasks, SubtaskRow),
                changed!(directives, DirectiveRow),
                changed!(rounds, RoundRow),
                changed!(jobs, JobRow),
                events.iter().map(|event| written(&EventRow::new(event))).collect(),
                Vec::from_iter(
                    freezes_config.then(|| written(&serde_json::json!({ "run_id": run.id, "config": run.config }))),
                ),
            ],
        }
    }

    pub fn bytes(&self) -> usize {
        self.rows.iter().flatten().map(String::len).sum()
    }
}

fn written(row: &impl Serialize) -> String {
    serde_json::to_string(row).expect("stored types have only string keys")
}

fn array<'a>(rows: impl Iterator<Item = &'a String>) -> Option<String> {
    let rows: Vec<_> = rows.map(String::as_str).collect();
    (!rows.is_empty()).then(|| format!("[{}]", rows.join(",")))
}

fn assignments(columns: impl IntoIterator<Item = impl std::fmt::Display>, from: &str) -> String {
    columns.into_iter().map(|column| format!(", {column} = {from}.{column}")).collect()
}

/// The conditional UPDATE that makes every transition single-writer, escalation and the budget reset among them.
///
/// A rival that read the same version finds it changed, and updates nothing. Only the rows of the runs that were updated
/// are written, and those runs are returned.
pub(super) async fn write_if_unchanged(
    connection: &mut AsyncPgConnection,
    steps: &[&Changes],
    locked: Locked,
) -> Result<Vec<Uuid>> {
    static HEAD: LazyLock<String> = LazyLock::new(|| {
        let row = json(&HeadRow::new(&Head::default(), 0));
        assignments(row.as_object().into_iter().flat_map(|row| row.keys()), "heads")
    });
    let ids = match locked {
        Locked::Wait => "SELECT id FROM heads",
        Locked::Skip => {
            "SELECT id FROM runs WHERE id = ANY (ARRAY(SELECT id FROM heads)) FOR NO KEY UPDATE SKIP LOCKED"
        }
    };
    let mut sql = format!(
        "WITH heads AS (SELECT head.*, given ->> 'expected' AS expected \
            FROM jsonb_array_elements($1::jsonb) AS given, jsonb_populate_record(NULL::runs, given) AS head), \
         won AS (UPDATE runs SET updated_at = now() {} FROM heads \
            WHERE runs.id = ANY (ARRAY({ids})) AND runs.id = heads.id \
            AND runs.version = heads.version - 1 AND runs.plan_status = heads.expected RETURNING runs.id)",
        *HEAD
    );
    let mut parameters = Vec::from_iter(array(steps.iter().map(|step| &step.head)));
    for (index, (table, mutable)) in TABLES.into_iter().enumerate() {
        let Some(rows) = array(steps.iter().flat_map(|step| &step.rows[index])) else { continue };
        parameters.push(rows);
        sql += &format!(
            ", new_{table} AS (INSERT INTO {table} SELECT * FROM \
                jsonb_populate_recordset(jsonb_populate_record(NULL::{table}, {UNSAID}), ${}::jsonb) \
                WHERE run_id = ANY (ARRAY(SELECT id FROM won))",
            parameters.len()
        );
        if !mutable.is_empty() {
            sql += " ON CONFLICT (run_id, number) DO UPDATE SET version = excluded.version";
            sql += &assignments(mutable, "excluded");
        }
        sql += ")";
    }
    Ok(prepared::<sql_types::Uuid>(sql + " SELECT id FROM won", parameters).load(connection).await?)
}
