//! The one statement that writes steps: a conditional UPDATE of each run, and the rows of the runs that it updated.
//!
//! For one commit it has only the parts that are needed, since Postgres sets every part up on every execution. For a
//! group it has them all, or each connection would come to keep a plan for each of hundreds of mixtures.

use std::sync::LazyLock;

use anyhow::Result;
use diesel::sql_types;
use diesel_async::{AsyncPgConnection, RunQueryDsl};
use uuid::Uuid;

use super::changes::{Changes, TABLES};
use super::rows::{HeadRow, json};
use crate::run::Head;
use crate::store::connection::prepared::prepared;
use crate::store::queue::holds::{behind_another_delivery, rate_limits};
use crate::store::queue::requests::first_answers;

/// The values of the columns that no row brings.
const UNSAID: &str = r#"'{"seen_at": "now", "created_at": "now", "updated_at": "now", "published": false}'::jsonb"#;

const IS_UNCHANGED: &str =
    "runs.id = heads.id AND runs.version = heads.version - 1 AND runs.plan_status = heads.expected";

/// What to do about a run whose row a rival has locked.
#[derive(Clone, Copy)]
pub(crate) enum Locked {
    Wait,
    /// For many runs at once: one frozen rival must not hold up the others, and two groups must not deadlock.
    Skip,
}

#[derive(Default)]
struct Statement {
    has_every_part: bool,
    parts: Vec<String>,
    parameters: Vec<String>,
}

/// The conditional UPDATE that makes every transition single-writer, escalation and the budget reset among them.
///
/// A rival that read the same version finds it changed, and writes nothing. So does a repeated request, a second run
/// with one id, and a claim that has to wait. Returns the runs that were written.
pub(crate) async fn write_if_unchanged(
    connection: &mut AsyncPgConnection,
    commits: &[&Changes],
    locked: Locked,
) -> Result<Vec<Uuid>> {
    let mut statement = Statement { has_every_part: commits.len() > 1, ..Statement::default() };
    let heads = |are_new| commits.iter().filter(move |commit| commit.is_new == are_new).map(|commit| &commit.head);
    let (known, new) = (statement.array(heads(false)), statement.array(heads(true)));
    let mut ready = Vec::new();
    if let Some(known) = &known {
        statement.lock_unchanged(known, commits, locked);
        ready.push("SELECT id FROM unchanged");
    }
    if let Some(new) = &new {
        statement.part("newcomers", format!("SELECT * FROM {}", records("runs", new)));
        ready.push("SELECT id FROM newcomers");
    }
    let mut ready = ready.join(" UNION ALL ");
    if let Some(receipts) = statement.array(commits.iter().filter_map(|commit| commit.receipt.as_ref())) {
        statement.parts.push(first_answers(&receipts, &format!("run_id = ANY (ARRAY({ready}))")));
        ready += " EXCEPT ALL SELECT run_id FROM receipts WHERE key <> ALL (ARRAY(SELECT key FROM answered))";
    }

    let mut won = Vec::new();
    if known.is_some() {
        static HEAD: LazyLock<String> = LazyLock::new(|| {
            let row = json(&HeadRow::new(&Head::default(), 0));
            assignments(row.as_object().into_iter().flat_map(|row| row.keys()), "heads")
        });
        let condition = format!("runs.id = ANY (ARRAY({ready})) AND {IS_UNCHANGED}");
        let update = format!("UPDATE runs SET updated_at = now() {} FROM heads WHERE {condition}", *HEAD);
        statement.part("updated", update + " RETURNING runs.id");
        won.push("SELECT id FROM updated");
    }
    if new.is_some() {
        let rows = format!("SELECT * FROM newcomers WHERE id = ANY (ARRAY({ready})) ORDER BY id");
        statement.part("created", format!("INSERT INTO runs {rows} ON CONFLICT DO NOTHING RETURNING id"));
        won.push("SELECT id FROM created");
    }
    let won = won.join(" UNION ALL ");
    statement.write_rows(commits, &won);
    let sql = format!("WITH {} {won}", statement.parts.join(", "));
    Ok(prepared::<sql_types::Uuid>(sql, statement.parameters).load(connection).await?)
}

impl Statement {
    fn part(&mut self, name: &str, sql: String) {
        self.parts.push(format!("{name} AS ({sql})"));
    }

    /// The parameter that holds these rows, if their part is wanted.
    fn array<'a>(&mut self, rows: impl Iterator<Item = &'a String>) -> Option<String> {
        let rows: Vec<_> = rows.map(String::as_str).collect();
        (self.has_every_part || !rows.is_empty()).then(|| {
            self.parameters.push(format!("[{}]", rows.join(",")));
            format!("${}::jsonb", self.parameters.len())
        })
    }

    fn lock_unchanged(&mut self, heads: &str, commits: &[&Changes], locked: Locked) {
        let mut heads = format!(
            "SELECT head.*, given ->> 'expected' AS expected \
             FROM jsonb_array_elements({heads}) AS given, jsonb_populate_record(NULL::runs, given) AS head WHERE true"
        );
        if self.has_every_part || commits.iter().any(|commit| commit.starts_agent) {
            heads += &format!(
                " AND NOT EXISTS (SELECT {})",
                rate_limits("agent = ANY (ARRAY(SELECT jsonb_array_elements_text(given -> 'started_agents')))")
            );
        }
        if self.has_every_part || commits.iter().any(|commit| commit.starts_delivery) {
            heads +=
                &format!(" AND NOT (given -> 'starts_delivery' = 'true' AND {})", behind_another_delivery("head.id"));
        }
        self.part("heads", heads);
        let wait = match locked {
            Locked::Wait => "",
            Locked::Skip => "SKIP LOCKED",
        };
        let rows = format!("SELECT runs.id FROM heads, runs WHERE {IS_UNCHANGED}");
        self.part(
            "unchanged",
            format!("{rows} AND runs.id = ANY (ARRAY(SELECT id FROM heads)) FOR NO KEY UPDATE OF runs {wait}"),
        );
    }

    fn write_rows(&mut self, commits: &[&Changes], won: &str) {
        for (index, (table, mutable)) in TABLES.into_iter().enumerate() {
            let Some(rows) = self.array(commits.iter().flat_map(|commit| &commit.rows[index])) else { continue };
            let mut insert = format!(
                "INSERT INTO {table} SELECT * FROM {} WHERE run_id = ANY (ARRAY({won}))",
                records(table, &rows)
            );
            if !mutable.is_empty() {
                insert += " ON CONFLICT (run_id, number) DO UPDATE SET version = excluded.version";
                insert += &assignments(mutable, "excluded");
            }
            self.part(&format!("new_{table}"), insert);
        }
    }
}

fn records(table: &str, rows: &str) -> String {
    format!("jsonb_populate_recordset(jsonb_populate_record(NULL::{table}, {UNSAID}), {rows})")
}

fn assignments(columns: impl IntoIterator<Item = impl std::fmt::Display>, from: &str) -> String {
    columns.into_iter().map(|column| format!(", {column} = {from}.{column}")).collect()
}
