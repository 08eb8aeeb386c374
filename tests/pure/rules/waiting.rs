//! Trouble that is not the agent's fault: rate limits, lost workers, set-up and the cost limit.

use super::*;

#[test]
fn a_rate_limit_pauses_the_turn_visibly_and_costs_nothing() {
    let mut run = plan("a").authors(&["ann", "bob"]).start();
    let (first, until) = (run.turn("a"), run.world.now + chrono::Duration::hours(2));
    run.limit("a", 2);
    assert_eq!(run.view().waiting, Some(view::Waiting { reason: "a usage limit".into(), until: Some(until) }));
    assert_eq!(run.world.tell(Input::Claim { job: run.job("a") }), Answer::Ignored);
    run.wait_hours(2);
    run.claim("a");
    assert_eq!((run.turn("a"), run.view().waiting), (first, None));
    assert_eq!((run.charges(), run.decisions().len()), ((0, vec![0]), 0));
}

#[test]
fn a_rate_limit_pauses_the_agents_queued_reviews_too() {
    let mut run = plan("a").at_gates();
    let pause = Pause { reason: "a usage limit".into(), until: run.world.now + chrono::Duration::hours(1) };
    run.world.tell(Input::Pause { job: run.job("review"), pause });
    assert_eq!(run.world.tell(Input::Claim { job: run.job("review") }), Answer::Ignored);
    assert!(run.view().waiting.is_some());
}

#[test]
fn a_lost_workers_job_is_run_again_and_only_the_new_attempt_is_heard() {
    let mut run = plan("a").start();
    let frozen = run.claim("a");
    run.lose("a");
    run.claim("a");
    assert_eq!(run.report(frozen, failed(FailureReason::Timeout)), Answer::Ignored);
    assert_eq!((run.turn("a").turn, run.decisions().len()), (1, 0));
}

#[test]
fn a_turn_that_is_handed_back_goes_on_from_its_saved_files() {
    let mut run = plan("a").start();
    let base = run.target_tree();
    let draft = Span { base, tree: run.world.git.touch(base, "src/half.rs") };
    (0..10).for_each(|_| run.finish("a", Outcome::HandedBack { draft: Some(draft) }));
    assert_eq!(run.workspace("a"), ["src/half.rs"]);
    assert_eq!(run.turn("a").turn, 1);
}

#[test]
fn a_job_that_is_lost_six_times_opens_its_stages_card() {
    let mut assembling = plan("a").start();
    assembling.work("a");
    let mut merging = plan("a").at_card();
    merging.approve(&[]).unwrap();
    for (mut run, job, reason) in [
        (plan("a").submit(), "prepare", CardReason::SetupFailed),
        (assembling, "assemble", CardReason::SetupFailed),
        (plan("a").at_gates(), "review", CardReason::GateError),
        (merging, "merge", CardReason::MergeBlocked),
    ] {
        (0..6).for_each(|_| run.lose(job));
        assert_eq!(run.card().reason, reason);
    }
}

#[test]
fn a_turn_that_is_lost_six_times_is_missing() {
    let mut run = plan("a").gates(&[]).start();
    (0..6).for_each(|_| run.lose("a"));
    run.assemble();
    assert_eq!(run.card().reason, CardReason::TurnFailed);
}

#[test]
fn a_job_that_is_paused_for_24_hours_in_all_opens_its_stages_card() {
    let mut run = plan("a").at_gates();
    run.limit("review", 20);
    run.wait_hours(20);
    run.limit("review", 20);
    run.wait_hours(5);
    run.limit("review", 20);
    assert_eq!(run.card().reason, CardReason::GateError);
}

#[test]
fn a_failed_setup_stops_dispatch_and_its_card_opens_once_the_running_jobs_have_ended() {
    let mut run = plan("a, b, queued, later after b").start();
    run.claim("b");
    run.finish("a", failed(FailureReason::SetupFailed));
    assert_eq!((run.jobs(), run.status()), (vec!["b".into()], RunStatus::InProgress));
    run.work("b");
    assert_eq!(run.card().reason, CardReason::SetupFailed);
    assert_eq!((run.charges(), run.subtask("later").turns), ((0, vec![0; 4]), 0));
    assert_eq!(run.locked_out("a"), NOBODY);
}

#[test]
fn the_cost_limit_stops_dispatch_and_its_card_opens_once_the_running_jobs_have_ended() {
    let mut run = plan("a, b, c after a").steering(|it| it.max_cost_usd = Some(1.0)).start();
    run.claim("b");
    run.work_for("a", dollars(1.0));
    assert_eq!(run.jobs(), ["b"]);
    run.work_for("b", dollars(0.25));
    assert_eq!(run.card().reason, CardReason::CostLimit);
    assert_eq!(run.view().summary.usage.cost_usd, Some(1.25));
}

#[test]
fn finished_work_past_the_cost_limit_still_goes_to_gates_that_cost_nothing() {
    let mut run = plan("a").gates(&["tests"]).steering(|it| it.max_cost_usd = Some(1.0)).start();
    run.work_for("a", dollars(5.0));
    run.assemble();
    run.pass_all();
    assert_eq!(run.card().reason, CardReason::GatesPassed);
}

#[test]
fn a_cost_that_no_agent_reported_is_unknown() {
    assert_eq!(plan("a").at_card().view().summary.usage.cost_usd, None);
}
