//! What must hold of questions, disputes, and a plan that people change.

use reconvene::run::*;

use super::Change;
use super::promises::{is_a_persons, news};

pub(super) fn check(change: &Change) {
    only_who_should_gets_a_turn(change);
    a_question_waits_for_a_person(change);
    a_plan_changes_only_when_asked(change);
    a_dismissal_lifts_no_risk(change);
}

fn verb(input: &Input) -> Option<Verb> {
    if let Input::Steer { steer, .. } = input { Some(steer.kind) } else { None }
}

fn only_who_should_gets_a_turn(change: &Change) {
    let run = change.run;
    for turn in change.new_turns() {
        let subtask = &run.subtasks[turn.subtask];
        assert!(!subtask.dropped && subtask.question.is_none(), "a turn for a subtask that is dropped or asking");
        let is_a_persons = |&id: &DirectiveId| run.directives[id].source() == Source::HumanReview;
        assert!(
            subtask.pushed.is_none() || turn.consumes.iter().any(is_a_persons),
            "an agent rewrites a person's commit"
        );
    }
    for subtask in run.subtasks.values().filter(|subtask| !subtask.dropped) {
        assert!(subtask.depends_on.iter().all(|&it| !run.subtasks[it].dropped), "work stands on what is dropped");
    }
}

fn a_question_waits_for_a_person(&Change { before, run, input, .. }: &Change) {
    let is_a_persons =
        is_a_persons(input) || before.directives.values().any(|it| it.is_queued() && it.is_request_for_changes());
    for (number, subtask) in run.subtasks.changed() {
        let was_asking = before.subtasks.get(number).is_some_and(|old| old.question.is_some());
        assert!(!was_asking || subtask.question.is_some() || is_a_persons, "a question was closed by a machine");
    }
    if run.state.card().is_some_and(|card| card.reason == CardReason::Question) {
        assert!(!run.questions().is_empty(), "a question's card with no question");
    }
    if verb(input) == Some(Verb::Answer) && before.state.stage() != Stage::Steering {
        assert_eq!(run.state.steering_iterations, before.state.steering_iterations, "an answer was charged");
    }
}

fn a_plan_changes_only_when_asked(&Change { before, run, input, .. }: &Change) {
    if before.state.last_sequence > 0 && run.subtasks.len() != before.subtasks.len() {
        let is_drafted = matches!(input, Input::Finish { outcome: Outcome::Drafted(..), .. })
            && run.submission.draft == Some(reconvene::plan::Drafting::Run);
        assert!(
            is_drafted || news(input).is_some() || matches!(verb(input), Some(Verb::Add | Verb::Push | Verb::Start)),
            "a subtask came by itself"
        );
    }
    let is_on_a_card = run.state.card().is_some_and(|card| card.reason == CardReason::PlanReview);
    assert!(!is_on_a_card || run.state.proposal.is_some() && run.subtasks.is_empty(), "a plan's card with no plan");
}

fn a_dismissal_lifts_no_risk(&Change { before, run, input, .. }: &Change) {
    if let (Some(Verb::Dismiss), Some(round), Some(_)) = (verb(input), before.state.round, before.state.card()) {
        assert_eq!(run.risks(round), before.risks(round), "a dismissal changed the risks");
    }
}
