//! SARIF, in which linters give their findings.

use std::collections::HashMap;

use anyhow::Result;
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::relative;
use crate::run::TestStatus;
use crate::suite::{Case, CaseKind, Results};
use crate::support::text::Text;

#[derive(Deserialize)]
struct Log {
    runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    results: Option<Vec<Finding>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Finding {
    rule_id: String,
    kind: Kind,
    message: Message,
    locations: Vec<Location>,
    suppressions: Option<Vec<serde::de::IgnoredAny>>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Kind {
    #[default]
    Fail,
    #[serde(other)]
    NoFault,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    text: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Location {
    physical_location: PhysicalLocation,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PhysicalLocation {
    artifact_location: Artifact,
    region: Region,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Artifact {
    uri: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Region {
    start_line: Option<u64>,
}

/// A finding's name has no line number, so that it stays the same when the lines above it change.
pub fn read(json: &str, workspace: &str) -> Result<Results> {
    let findings = serde_json::from_str::<Log>(json)?.runs.into_iter().flat_map(|run| run.results).flatten();
    let (mut results, mut repeats) = (Results::default(), HashMap::<String, usize>::new());
    for finding in findings.filter(|it| it.kind == Kind::Fail && it.suppressions.iter().all(Vec::is_empty)) {
        let place = finding.locations.into_iter().next().unwrap_or_default().physical_location;
        let uri = &place.artifact_location.uri;
        let path = percent_decode_str(uri.strip_prefix("file://").unwrap_or(uri)).decode_utf8_lossy();
        let (file, text) = (relative(&path, workspace), Text::from(finding.message.text));
        let line = place.region.start_line.map(|line| format!(":{line}")).unwrap_or_default();
        let case = Case {
            file: Some(file).filter(|file| (1..=4_096).contains(&file.len())).map(Text::from),
            ..Case::new(CaseKind::Lint, TestStatus::Failed, &format!("{file}{line}: {text}"))
        };
        let name = format!("{file}::{} {}", finding.rule_id, text.headline(120));
        let nth = repeats.entry(name.clone()).and_modify(|nth| *nth += 1).or_insert(1);
        results.add(&if *nth == 1 { name } else { format!("{name} ({nth})") }, case);
    }
    Ok(results)
}
