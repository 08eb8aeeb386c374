//! Jest's JSON results, which Vitest writes too.

use anyhow::Result;
use serde::Deserialize;

use super::{own_frames, prefix, relative};
use crate::run::{Runner, TestStatus};
use crate::suite::{Case, CaseKind, Results};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    test_results: Vec<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    name: String,
    status: Status,
    message: Option<String>,
    assertion_results: Vec<Assertion>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Assertion {
    ancestor_titles: Vec<String>,
    title: String,
    status: Status,
    failure_messages: Option<Vec<String>>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Status {
    Passed,
    Failed,
    #[serde(other)]
    NotRun,
}

pub fn read(json: &str, workspace: &str) -> Result<Results> {
    let mut results = Results::default();
    for File { name, status, message, assertion_results } in serde_json::from_str::<Report>(json)?.test_results {
        let file = prefix(relative(&name, workspace));
        if status == Status::Failed && assertion_results.iter().all(|test| test.status != Status::Failed) {
            let case = Case::new(CaseKind::Group, TestStatus::Failed, &own_frames(&message.unwrap_or_default()));
            results.add(file, case.run_by(Runner::Jest, file, ""));
        }
        for Assertion { mut ancestor_titles, title, status, failure_messages } in assertion_results {
            let status = match status {
                Status::Passed => TestStatus::Passed,
                Status::Failed => TestStatus::Failed,
                Status::NotRun => TestStatus::Skipped,
            };
            let message = own_frames(&failure_messages.unwrap_or_default().join("\n"));
            let case = Case::new(CaseKind::Test, status, &message).run_by(Runner::Jest, file, &title);
            ancestor_titles.push(title);
            results.add(&format!("{file}::{}", ancestor_titles.join(" > ")), case);
        }
    }
    Ok(results)
}
