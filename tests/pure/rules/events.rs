//! The names that other systems rely on, as they are published.

use serde_json::Value;

use super::*;

const TURN: &str = "subtaskId childRunId assignedAgent turn";
const ENDED_TURN: &str = "subtaskId childRunId assignedAgent turn reason evidence";

const PAYLOADS: &[(&str, &str)] = &[
    ("coordinator.started", "goal repo target labels"),
    ("subtask.dispatched", TURN),
    ("subtask.running", TURN),
    ("subtask.assemble_ready", TURN),
    ("subtask.completed", TURN),
    ("subtask.paused", TURN),
    ("subtask.failed", TURN),
    ("run.failed", ENDED_TURN),
    ("run.cancelled", ENDED_TURN),
    ("coordinator.assembly_started", "round integrationBranch includedSubtaskIds"),
    ("coordinator.assembly_gate_completed", "gate gateKind round treeHash verdict"),
    ("coordinator.assembly_experiment_completed", "gate round experiment subtaskIds observed"),
    ("coordinator.assembly_blame_resolved", "gate subtaskIds experiments evidence"),
    ("run.rai_error", "reason"),
    ("coordinator.steering_received", "directiveId source severity targetScope feedback treeHash"),
    (
        "coordinator.assembly_implicated_scope_fallback",
        "workPlanId source reviewer reason namedFiles touchedFiles contributorIds",
    ),
    ("coordinator.steering_decision", "directiveIds decision rationale subtaskIds attempt disposition rotations"),
    (
        "coordinator.assembly_changes_requested",
        "workPlanId implicatedSubtaskIds dependentSubtaskIds redispatchSubtaskIds redispatchedSubtaskIds feedback",
    ),
    (
        "coordinator.assembly_review_requested",
        "gateKind reason treeHash integrationBranch includedSubtaskIds accumulatedFeedback",
    ),
    ("coordinator.steering", "directiveId kind status source note"),
    ("coordinator.assembly_review_approved", "reviewer treeHash"),
    ("coordinator.assembly_declined", "reviewer treeHash"),
    ("coordinator.assembly_merge_started", "treeHash reason"),
    ("coordinator.assembly_merge_completed", "commitHash"),
    ("coordinator.assembly_merge_failed", "reason"),
    ("coordinator.assembly_scribe_completed", "commitHash reason"),
    ("coordinator.assembly_completed", "commitHash"),
    ("coordinator.stopped", "reason"),
];

fn assert_has(object: &Value, keys: &str) {
    keys.split(' ').for_each(|key| assert!(object.get(key).is_some(), "no {key} in {object}"));
}

/// Three runs that between them emit every type of event.
fn tour() -> [Scene; 3] {
    let draft = plan("a, b").gates(&["safety"]).with(|it| it.config.scribe.agent = JUDGE.parse().ok());
    let mut long = draft.start();
    long.limit("a", 0);
    long.fail_turns("b", 3);
    long.work_all();
    long.conclude("safety", Finding { ground: Ground::Unreadable, ..finding(Verdict::Error, "Hm.", &[]) });
    long.request_changes(&[]);
    long.write("b", &[]);
    long.work_all();
    long.pass_all();
    long.approve(&[RiskKind::RaiRed]).unwrap();
    long.finish("merge", failed(FailureReason::WorkerError));
    long.steer(Verb::Retry, None).unwrap();
    long.merge();
    long.finish("scribe", Ended);
    let (mut declined, mut stopped) = (plan("a").at_card(), plan("a").gates(&["tests"]).at_gates());
    stopped.fail_with(&["src/a.rs"]);
    declined.decline().unwrap();
    stopped.steer(Verb::Stop, None).unwrap();
    [long, declined, stopped]
}

#[test]
fn every_event_has_its_published_name_and_keys() {
    let runs = tour();
    for (name, keys) in PAYLOADS {
        let payloads: Vec<_> = runs.iter().flat_map(|run| run.events(name)).collect();
        assert!(!payloads.is_empty(), "no event {name}");
        payloads.iter().for_each(|payload| assert_has(payload, keys));
    }
    assert_eq!(runs[0].event("coordinator.assembly_review_requested")["gateKind"], "human-review");
}

#[test]
fn an_event_has_its_envelope_and_reads_back_as_it_was() {
    for run in tour() {
        for (place, published) in run.published().into_iter().enumerate() {
            assert_has(&published, "runId sequence type timestamp payload");
            assert_eq!(published["sequence"], place + 1);
            assert_eq!(serde_json::from_value::<Event>(published).unwrap(), run.world.timeline[place]);
        }
    }
    assert_eq!(plan("a").start().published()[0]["timestamp"], "1970-01-01T00:00:01Z");
}

#[test]
fn the_run_resource_has_its_published_keys_and_reads_back_as_it_was() {
    let mut run = plan("a").at_card();
    run.signal(signal(Source::Step, Severity::Blocking, "A freeze.")).unwrap();
    let resource = json!(run.view());
    assert_has(&resource, "id goal repo target status plan_status stage coordinator_steerable round tree_hash");
    assert_has(&resource, "integration_branch steering_iterations human_review_round_trips merged_commit cost_usd");
    assert_has(&resource, "labels waiting pull_request_url url");
    assert_has(&resource["subtasks"][0], "id title status depends_on assigned_agent locked_out_agents");
    assert_has(&resource["subtasks"][0], "recovery_attempts turns child_run_id files");
    assert_has(&resource["directives"][0], "id source status");
    let card = &resource["review"];
    assert_has(card, "reason tree_hash since_round preview_url");
    assert_has(&card["gates"][0], "name kind verdict flaky");
    assert_has(&card["feedback"][0], "round source feedback");
    assert_has(&card["risks"][0], "kind detail");
    assert_has(&card["rounds"][0], "round tree_hash gates risks");
    assert_eq!(serde_json::from_value::<view::RunView>(resource).unwrap(), run.view());
}
