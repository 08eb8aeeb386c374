//! What CI has said of a commit: statuses, which every forge has, and GitHub's check runs.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::error::Result;
use super::model::FailedCheck;
use super::paging::Page;
use super::project::Project;
use crate::run::CommitId;
use crate::support::text::Text;

const MOST_OUTPUT_CHARACTERS: usize = 16_000;
const MOST_ANNOTATIONS: usize = 100;

/// It has only the newest status of each name.
#[derive(Deserialize)]
struct CombinedStatus {
    statuses: Option<Vec<Status>>,
}

#[derive(Deserialize)]
struct Status {
    context: Text,
    #[serde(alias = "status")]
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

#[derive(Deserialize)]
struct CheckRuns {
    check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: Text,
    conclusion: Option<String>,
    html_url: Option<String>,
    details_url: Option<String>,
    output: Output,
}

#[derive(Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
    annotations_count: u32,
}

#[derive(Deserialize)]
struct Annotation {
    path: Text,
    start_line: Option<u32>,
    message: Option<String>,
}

impl Page for CombinedStatus {
    type Item = Status;

    fn items(self) -> Vec<Status> {
        self.statuses.unwrap_or_default()
    }
}

impl Page for CheckRuns {
    type Item = CheckRun;

    fn items(self) -> Vec<CheckRun> {
        self.check_runs
    }
}

impl Status {
    /// Gitea's own CI reports a cancelled job as a failure, with these words.
    fn has_failed(&self) -> bool {
        matches!(&*self.state, "failure" | "error") && self.description.as_deref() != Some("Has been cancelled")
    }
}

pub(super) async fn failed_statuses(project: &Project<'_>, commit: CommitId) -> Result<Vec<FailedCheck>> {
    let statuses = project.pages(&["commits", &commit.to_string(), "status"], &[]).all::<CombinedStatus>().await?;
    let failed = statuses.into_iter().filter(Status::has_failed).map(|status| FailedCheck {
        name: status.context,
        output: output([status.description, status.target_url]),
        files: Vec::new(),
    });
    Ok(failed.collect())
}

pub(super) async fn failed_runs(project: &Project<'_>, commit: CommitId) -> Result<Vec<FailedCheck>> {
    let mut runs = project.pages(&["commits", &commit.to_string(), "check-runs"], &[]).all::<CheckRuns>().await?;
    // GitHub gives the newest of each suite, and each start of a workflow is another suite.
    runs.sort_by_key(|run| run.id);
    let newest: BTreeMap<_, _> = runs.into_iter().map(|run| (run.name.clone(), run)).collect();
    let mut failed = Vec::new();
    for run in newest.into_values() {
        if matches!(run.conclusion.as_deref(), Some("failure" | "timed_out" | "startup_failure")) {
            let annotations = annotations(project, &run).await?;
            failed.push(failed_run(run, &annotations));
        }
    }
    Ok(failed)
}

async fn annotations(project: &Project<'_>, run: &CheckRun) -> Result<Vec<Annotation>> {
    let mut pages = project.pages(&["check-runs", &run.id.to_string(), "annotations"], &[]);
    let mut annotations = Vec::new();
    while annotations.len() < MOST_ANNOTATIONS.min(run.output.annotations_count as usize)
        && let Some(page) = pages.next::<Vec<Annotation>>().await?
    {
        annotations.extend(page);
    }
    Ok(annotations)
}

fn failed_run(run: CheckRun, annotations: &[Annotation]) -> FailedCheck {
    let line = |it: &Annotation| {
        format!("{}:{}: {}", it.path, it.start_line.unwrap_or(1), it.message.as_deref().unwrap_or_default())
    };
    let lines = annotations.iter().map(line).collect::<Vec<_>>().join("\n");
    // GitHub Actions puts what concerns no file, such as a step's exit code, under `.github`.
    let files: BTreeSet<_> = annotations.iter().map(|it| it.path.clone()).filter(|path| &**path != ".github").collect();
    let Output { title, summary, text, .. } = run.output;
    FailedCheck {
        name: run.name,
        output: output([title, summary, text, Some(lines), run.html_url.or(run.details_url)]),
        files: files.into_iter().collect(),
    }
}

fn output(parts: impl IntoIterator<Item = Option<String>>) -> Text {
    let parts: Vec<_> = parts.into_iter().flatten().filter(|part| !part.trim().is_empty()).collect();
    Text::from(parts.join("\n\n")).shortened(MOST_OUTPUT_CHARACTERS)
}
