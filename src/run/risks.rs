//! What a person must accept by name to approve a round.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::*;
use crate::keyword::keywords;
use crate::plan::GateKind;
use crate::text::{Text, list};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Risk {
    pub kind: RiskKind,
    pub detail: Text,
}

keywords! {
    pub enum RiskKind {
        RaiRed = "rai_red",
        SafetyUnchecked = "safety_unchecked",
        BlockingFeedback = "blocking_feedback",
        MissingSubtasks = "missing_subtasks",
        ProtectedFilesChanged = "protected_files_changed",
    }
}

impl Run {
    /// At most one of each kind.
    pub fn risks(&self, number: RoundNo) -> Vec<Risk> {
        let round = &self.rounds[number];
        let mut found: BTreeMap<RiskKind, Vec<String>> = BTreeMap::new();
        let mut add = |kind, detail| found.entry(kind).or_default().push(detail);

        for (id, directive) in self.directives.iter().filter(|(_, directive)| directive.severity == Severity::Blocking)
        {
            let detail =
                format!("`{}` in round {}: {}", directive.sender, directive.round, directive.feedback.headline(200));
            match directive.source {
                Source::Rai if self.red_still_holds(directive, round) => add(RiskKind::RaiRed, detail),
                Source::Rai => {}
                _ if self.block_still_holds(id, number) => add(RiskKind::BlockingFeedback, detail),
                _ => {}
            }
        }
        for (gate, config) in self.gates().filter(|(_, gate)| gate.kind == GateKind::Rai) {
            match round.result(gate).map(|result| &result.finding) {
                Some(finding) if finding.verdict == Verdict::Blocking && !self.was_signalled(number) => {
                    add(
                        RiskKind::RaiRed,
                        format!("`{}` in round {number}: {}", config.name, finding.feedback.headline(200)),
                    );
                }
                Some(finding) if finding.verdict != Verdict::Error => {}
                _ => add(
                    RiskKind::SafetyUnchecked,
                    format!("the safety gate `{}` gave no verdict on this tree", config.name),
                ),
            }
        }
        let included: BTreeSet<_> = round.subtasks().copied().collect();
        let missing: Vec<_> = self.subtasks.ids().filter(|subtask| !included.contains(subtask)).collect();
        if !missing.is_empty() {
            add(RiskKind::MissingSubtasks, format!("this tree lacks {}", list(self.subtask_ids(&missing))));
        }
        found
            .into_iter()
            .map(|(kind, details)| Risk { kind, detail: Text::from(details.join("\n")).shortened(4_000) })
            .collect()
    }

    fn was_signalled(&self, round: RoundNo) -> bool {
        self.rounds[round].results.len() == self.config.gates.len()
    }

    /// A `RED` holds while any file that it named is as it was, and for good if it named none.
    fn red_still_holds(&self, red: &Directive, round: &Round) -> bool {
        let Some(judged) = self.rounds.get(red.round) else { return true };
        let paths = judged.included.iter().flat_map(|(_, work)| &work.files).map(|file| &file.path);
        let named = match_hints(red.target_files.as_deref().unwrap_or_default(), paths);
        let (then, now) = (versions(judged, &named), versions(round, &named));
        named.is_empty() || then.iter().any(|(path, blobs)| now.get(path) == Some(blobs))
    }

    /// Other blocking feedback holds until a person has asked for changes and the tree is a new one.
    fn block_still_holds(&self, id: DirectiveId, number: RoundNo) -> bool {
        let judged = self.rounds.get(self.directives[id].round);
        let answered = |(later, directive): (DirectiveId, &Directive)| {
            later > id && directive.is_request_for_changes() && directive.round < number
        };
        judged.is_some_and(|judged| judged.tree == self.rounds[number].tree) || !self.directives.iter().any(answered)
    }
}

/// What the round's subtasks made of each of these paths.
fn versions<'a>(round: &'a Round, paths: &BTreeSet<&RepoPath>) -> BTreeMap<&'a RepoPath, BTreeSet<Option<Oid>>> {
    let mut versions: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for file in round.included.iter().flat_map(|(_, work)| &work.files).filter(|file| paths.contains(&file.path)) {
        versions.entry(&file.path).or_default().insert(file.blob);
    }
    versions
}
