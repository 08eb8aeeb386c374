//! What a person must accept by name to approve a round.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::{GateKind, SubtaskId};
use crate::run::{
    BlobId, Directive, DirectiveId, Discarded, GateResult, Observation, RepoPath, Round, RoundNo, Run, Severity, Side,
    Source, Undone, Variation, Verdict, match_hints,
};
use crate::support::keyword::keywords;
use crate::support::text::{Text, list};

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
        TestsDropped = "tests_dropped",
        FlakyGate = "flaky_gate",
        WorkDiscarded = "work_discarded",
        RequestUndone = "request_undone",
    }
}

impl Discarded {
    /// Taking one side and generating the file again is the usual way to settle a conflict there.
    pub fn is_in_a_lock_file(&self) -> bool {
        let endings =
            [".lock", ".lockb", ".lockfile", "-lock.json", ".lock.json", "-lock.yaml", "go.sum", "go.work.sum"];
        endings.into_iter().chain(["npm-shrinkwrap.json"]).any(|ending| self.path.as_str().ends_with(ending))
    }

    pub fn describe(&self, author: &SubtaskId) -> String {
        let lost = match self.side {
            Side::Base => "the change that it is built on",
            Side::Own => "its own earlier change",
        };
        let lines: String = self.lines.iter().map(|line| format!("\n+ {line}")).collect();
        format!("`{author}` settled a conflict in {} by dropping {lost}{lines}", self.path)
    }
}

/// A `RED`, from a gate or from outside.
struct Red<'a> {
    sender: &'a str,
    round: RoundNo,
    /// A signal that names no tree is about the whole run.
    is_about_one_tree: bool,
    feedback: &'a Text,
    target_files: Option<&'a [Text]>,
}

impl Run {
    /// At most one of each kind.
    pub fn risks(&self, number: RoundNo) -> Vec<Risk> {
        let round = &self.rounds[number];
        let mut found: BTreeMap<RiskKind, Vec<String>> = BTreeMap::new();
        let mut seen = BTreeSet::new();
        let mut add = |kind, detail: String| {
            if seen.insert((kind, detail.clone())) {
                found.entry(kind).or_default().push(detail);
            }
        };
        let said = |sender: &str, round, text: &Text| format!("`{sender}` in round {round}: {}", text.headline(200));

        for red in self.reds().filter(|red| self.red_holds(red, number)) {
            add(RiskKind::RaiRed, said(red.sender, red.round, red.feedback));
        }
        let asked = self.directives.iter().rfind(|(_, it)| it.is_request_for_changes() && it.round < number);
        for (id, block) in self.blocking().filter(|(_, block)| block.source() != Source::Rai) {
            if self.block_still_holds(id, number, asked.map(|(asked, _)| asked)) {
                add(RiskKind::BlockingFeedback, said(&block.sender.name, block.round, &block.feedback));
            }
        }
        for (gate, config) in self.gates().filter(|(_, gate)| gate.kind == GateKind::Rai) {
            if round.result(gate).is_none_or(|result| result.finding.verdict == Verdict::Error) {
                let detail = format!("the safety gate `{}` gave no verdict on this tree", config.name);
                add(RiskKind::SafetyUnchecked, detail);
            }
        }
        for result in round.results.iter().filter(|result| !self.gate(result.gate).advisory) {
            self.command_risks(number, result).into_iter().for_each(|(kind, detail)| add(kind, detail));
        }
        for (subtask, work) in round.included.iter() {
            let author = &self.definition(*subtask).id;
            work.discarded.iter().for_each(|discarded| add(RiskKind::WorkDiscarded, discarded.describe(author)));
            for Undone { path, lines } in &work.undone {
                let lines: String = lines.iter().map(|line| format!("\n{line}")).collect();
                add(RiskKind::RequestUndone, format!("`{author}` has undone a person's change to {path}{lines}"));
            }
        }
        let included: BTreeSet<_> = round.subtasks().copied().collect();
        let missing: Vec<_> = self.live_subtasks().filter(|subtask| !included.contains(subtask)).collect();
        if !missing.is_empty() {
            add(RiskKind::MissingSubtasks, format!("this tree lacks {}", list(self.subtask_ids(&missing))));
        }
        found
            .into_iter()
            .map(|(kind, details)| Risk { kind, detail: Text::from(details.join("\n")).shortened(4_000) })
            .collect()
    }

    /// The ways in which a command's result may be better than the work.
    fn command_risks(&self, number: RoundNo, result: &GateResult) -> Vec<(RiskKind, String)> {
        let (gate, mut risks) = (&self.gate(result.gate).name, Vec::new());
        let mut dropped: Vec<_> = result.finding.tests.iter().flat_map(|report| &report.dropped).collect();
        let restored = result.experiment(&Variation::Restored);
        let how = match restored.and_then(|experiment| experiment.observed) {
            _ if !self.calls_for_restoring(number, result) => None,
            Some(Observation::Passed) => None,
            Some(Observation::OnlyOldFailures) if result.has_failed() => None,
            Some(Observation::CouldNotRun) | None => Some("could not be run without the changes to"),
            Some(_) if result.has_failed() => Some("has no new failure only because of the changes to"),
            Some(_) => Some("passes only because of the changes to"),
        };
        if let Some(how) = how {
            let files = list(self.protected_changes(&self.rounds[number]).into_keys());
            risks.push((RiskKind::ProtectedFilesChanged, format!("the gate `{gate}` {how} {files}")));
            // A test that is back with those files is accounted for by that risk.
            if let Some(restored) = restored.filter(|restored| restored.has_answer()) {
                dropped.retain(|name| restored.dropped.contains(name));
            }
        }
        if !dropped.is_empty() {
            let names: String = dropped.iter().map(|name| format!("\n{name}")).collect();
            risks.push((RiskKind::TestsDropped, format!("the gate `{gate}` no longer runs these tests:{names}")));
        }
        // Without the base's results, a flaky test may be one that the work added.
        if result.flaky && (!result.names_failures() || result.failures().any(|(it, _)| it.on_base.is_none())) {
            risks.push((RiskKind::FlakyGate, format!("the gate `{gate}` failed, and then passed on the same tree")));
        }
        risks
    }

    fn blocking(&self) -> impl Iterator<Item = (DirectiveId, &Directive)> {
        self.directives.iter().filter(|(_, directive)| directive.severity() == Severity::Blocking)
    }

    /// The rounds are read as well as the directives, because a round that is cancelled stores no directive.
    fn reds(&self) -> impl Iterator<Item = Red<'_>> {
        let signalled = self.blocking().filter(|(_, red)| red.source() == Source::Rai).map(|(_, red)| Red {
            sender: &red.sender.name,
            round: red.round,
            is_about_one_tree: red.tree_hash.is_some(),
            feedback: &red.feedback,
            target_files: red.target_files.as_deref(),
        });
        let results = self.rounds.iter().flat_map(|(number, round)| round.results.iter().map(move |it| (number, it)));
        let found = results.filter(|(_, result)| result.finding.verdict == Verdict::Blocking).map(|(round, red)| Red {
            sender: self.gate(red.gate).name.as_str(),
            round,
            is_about_one_tree: true,
            feedback: &red.finding.feedback,
            target_files: red.finding.target_files.as_deref(),
        });
        found.chain(signalled)
    }

    /// A `RED` holds wherever a file that it named is as it was. If it named none, it holds from its round on.
    fn red_holds(&self, red: &Red, number: RoundNo) -> bool {
        let Some(judged) = self.rounds.get(red.round) else { return true };
        let round = &self.rounds[number];
        let named = match_hints(red.target_files.unwrap_or_default(), judged.files().map(|file| &file.path));
        if named.is_empty() {
            return number >= red.round || round.tree == judged.tree || !red.is_about_one_tree;
        }
        let now = self.versions(round, &named);
        self.versions(judged, &named).iter().any(|(path, blobs)| now.get(path) == Some(blobs))
    }

    /// What each of these paths is merged from: all that subtasks left there, unless a dependent changed it again.
    fn versions<'a>(
        &self,
        round: &'a Round,
        paths: &BTreeSet<&RepoPath>,
    ) -> BTreeMap<&'a RepoPath, BTreeSet<Option<BlobId>>> {
        let (mut versions, mut replaced) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeMap::<_, BTreeSet<_>>::new());
        for (subtask, work) in round.included.iter().rev() {
            for file in work.files.iter().filter(|file| paths.contains(&file.path)) {
                let replaced = replaced.entry(&file.path).or_default();
                if !replaced.contains(subtask) {
                    versions.entry(&file.path).or_default().insert(file.blob);
                    replaced.extend(self.dependencies_of(*subtask));
                }
            }
        }
        versions
    }

    /// Other blocking feedback holds until a person has asked for changes and the tree is a new one.
    fn block_still_holds(&self, id: DirectiveId, number: RoundNo, last_asked: Option<DirectiveId>) -> bool {
        let judged = self.rounds.get(self.directives[id].round);
        judged.is_some_and(|judged| judged.tree == self.rounds[number].tree) || last_asked <= Some(id)
    }
}
