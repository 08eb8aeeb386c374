//! What an author is told.

use super::feedback::NEWEST_FEEDBACK;
use super::outline::outline;
use super::page::{Page, bullets, quoted};
use super::{BENEATH_FILE, Brief, output_file};
use crate::agent::output::reply::{DISPUTE_MARK, QUESTION_MARK};
use crate::git::Clash;
use crate::run::{Directive, GateNo, GateResult, SenderKind, Subtask, TurnSpec};
use crate::support::text::Text;

const INLINE_BENEATH: usize = 12_000;
const MOST_SUMMARIES: usize = 12;

/// What a turn's worker has found in the workspace and put in the brief folder.
#[derive(Default)]
pub struct Situation<'a> {
    pub clashes: &'a [Clash],
    /// The files hold what an attempt wrote before its worker was lost.
    pub is_rescued: bool,
    pub setup_fault: Option<&'a Text>,
    /// The contents of [`BENEATH_FILE`]. Empty if nothing has changed.
    pub beneath: &'a [u8],
    /// The gates that have an [`output_file`].
    pub outputs: &'a [GateNo],
}

impl Brief<'_> {
    pub fn author(&self, turn: &TurnSpec, situation: &Situation) -> String {
        let &Situation { clashes, is_rescued, setup_fault, beneath, outputs } = situation;
        let (run, mut page) = (self.run, Page::default());
        let (planned, subtask) = (run.definition(turn.subtask), &run.subtasks[turn.subtask]);
        page.text("You are the author of one subtask of a plan, in the git repository that is your current folder.");
        if *run.submission.goal != *planned.prompt {
            page.section("The goal of the whole plan", &*run.submission.goal);
        }
        if run.live_subtasks().count() > 1 {
            let note = "Other agents do the other subtasks, some of them just now. Leave to them what is theirs.";
            page.section("The plan", format!("{note}\n\n{}", outline(run, Some(turn.subtask))));
        }
        page.section(&format!("Your subtask: {}", planned.title()), &*planned.prompt);
        page.section("The work that you build on, which is in your files", self.summaries_below(turn));

        self.feedback(&mut page, Some(turn), |text| text.to_owned());

        let mut standing = Vec::new();
        if subtask.earlier_work().is_some() || is_rescued {
            standing.push(
                "Earlier work on this subtask is in your files, and `git diff HEAD` shows it. Build on it.".to_owned(),
            );
        }
        if let Some(work) = subtask.work.as_ref().filter(|work| work.author != turn.agent && subtask.pushed.is_none()) {
            standing.push(format!("You are taking it over from {}. Judge that work afresh.", work.author));
        }
        if let Some(failure) = &subtask.last_failure {
            standing.push(format!("The last try failed, because:\n{}", quoted(&failure.shortened(2_000))));
        }
        if subtask.draft.is_some() || is_rescued {
            standing.push("A turn ended early, so what it left may be half done. Check it, and finish it.".to_owned());
        }
        if let Some(fault) = setup_fault {
            standing.push(format!(
                "Your workspace could not be set up. Mend the cause if it is in the files:\n{}",
                quoted(fault)
            ));
        }
        page.section("Where things stand", standing.join("\n"));
        if !clashes.is_empty() {
            let listed = bullets(clashes.iter().take(200).map(|clash| format!("{}: {}", clash.path, clash.what)));
            let task = "The earlier work conflicts with its new base. Keep the intent of both sides, and leave no conflict marker.";
            page.section("Conflicts to resolve", format!("{task}\n\n{listed}"));
        }
        page.section("What has changed beneath your work", self.beneath(turn, beneath));
        page.section("Failures that the base has too", self.base_failures(turn));
        let output = |&gate: &GateNo| self.folder.join(output_file(run.gate(gate))).display().to_string();
        page.section("All that the failed checks printed in the last round", bullets(outputs.iter().map(output)));
        self.standing_advice(&mut page, |text| text.to_owned());

        let checks =
            run.gates().filter_map(|(_, gate)| Some(Text::from(gate.command.as_ref()?.to_string()).shortened(500)));
        let checks = bullets(checks);
        page.section("Checks that the assembled work must pass", checks);
        page.section(
            "How to work",
            "Do this subtask and no other. Leave your work in the files: it is saved when you finish, and you need not \
             commit. A file that git ignores is saved only after `git add -f`. End with a few sentences on what you \
             changed and why. A person will read them, and so will the reviewers and those who build on your work.",
        );
        page.section("If something is in your way", self.ways_out(turn));
        page.0
    }

    /// Of its direct dependencies, in their authors' words.
    fn summaries_below(&self, turn: &TurnSpec) -> String {
        let below = self.run.subtasks[turn.subtask].depends_on.iter().map(|&number| &self.run.subtasks[number]);
        let summary = |subtask: &Subtask| {
            let said = &subtask.work.as_ref().filter(|work| !work.summary.is_blank())?.summary;
            Some(format!("## {}\n\n{}\n", subtask.definition.id, quoted(said.shortened(1_500).trim())))
        };
        below.filter_map(summary).take(MOST_SUMMARIES).collect()
    }

    fn ways_out(&self, turn: &TurnSpec) -> String {
        let mut ways = format!(
            "Never weaken, skip or delete a test to make it pass, and never fit the code to a test that is wrong. Saying \
             so, or asking, is always better than working around it.\n\n\
             Settle small matters yourself. If only a person can decide, or the task cannot be done as it is written, stop \
             and ask: start the last paragraph of your last message with `{QUESTION_MARK}`, and keep it under 200 words \
             with no blank line in it. Your files are kept, and you go on once there is an answer."
        );
        let findings =
            || turn.consumes.iter().map(|&id| &self.run.directives[id]).filter(|it| it.sender.kind == SenderKind::Gate);
        if findings().any(Directive::is_a_reviewers) {
            ways += &format!(
                "\n\nIf a reviewer's finding is wrong, do not change the code to suit it. Start your last paragraph with \
                 `{DISPUTE_MARK}` and give your reasons. The reviewer judges again, and if it disagrees a person decides."
            );
        }
        if findings().any(|finding| !finding.is_a_reviewers()) {
            ways += "\n\nA command's result cannot be disputed. If its test is wrong, ask.";
        }
        ways
    }

    fn beneath(&self, turn: &TurnSpec, diff: &[u8]) -> String {
        if diff.is_empty() {
            return String::new();
        }
        let task = if turn.consumes.is_empty() {
            "That is the only reason for this turn. Check that your work still fits. If it does, change nothing: that \
             is a fine answer."
        } else {
            "Check that your work still fits, and adapt it if not."
        };
        let extent = if diff.len() > INLINE_BENEATH { "This is only the start. " } else { "" };
        let (file, shown) = (self.folder.join(BENEATH_FILE), Text::from_bytes(&diff[..diff.len().min(INLINE_BENEATH)]));
        format!(
            "What your subtask is built on has changed since your last turn. {task}\n\n{extent}The whole change is in \
             {}.\n\n{}",
            file.display(),
            quoted(&shown)
        )
    }

    /// Whether they are the author's to mend. Where no feedback names them, this does.
    fn base_failures(&self, turn: &TurnSpec) -> String {
        let run = self.run;
        let Some(round) = run.round() else {
            let all =
                "Checks that fail on the base already are part of this plan's job. Mend what concerns your subtask.";
            return if run.config.steering.fix_failing { all.to_owned() } else { String::new() };
        };
        let describe = |result: &GateResult| {
            let gate = &run.gate(result.gate).name;
            if run.must_fix_the_base(round.base, result.gate) {
                format!(
                    "Making `{gate}` pass is now part of the job.\n\n{}\n\n",
                    result.feedback(true).shortened(NEWEST_FEEDBACK)
                )
            } else {
                format!("`{gate}` fails without this work too. Leave that alone, unless your subtask is about it.\n\n")
            }
        };
        let is_in_feedback = |result: &&GateResult| {
            let gate = run.gate_sender(result.gate);
            turn.consumes.iter().any(|&id| run.directives[id].sender == gate)
        };
        let failing =
            round.results.iter().filter(|result| result.fails_only_as_the_base_does() && !is_in_feedback(result));
        failing.filter(|_| !turn.consumes.is_empty()).map(describe).collect()
    }
}
