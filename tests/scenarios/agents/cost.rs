//! Tokens and dollars, as far as agents report them.

use super::*;

fn usage(of: &Value) -> Value {
    json!([of["cost_usd"], of["input_tokens"], of["output_tokens"]])
}

#[test]
fn each_turn_gate_and_run_has_its_own_share_of_a_conversations_total() {
    let world = acp_world();
    // The third total is lower: the agent's count started again.
    let author = acp("one", &[("ON_PROMPT", "write(turn); spend([0.25, 0.75, 0.125][turn - 1], 100, 10, cached=900)")]);
    let script =
        "spend(0.5, 20, 2); say('VERDICT: PASS' if os.environ['RECONVENE_ROUND'] == '3' else 'VERDICT: REVISE')";
    let run = world.submit(&[&subtasks("a"), &author, &acp_reviewer(&[("ON_PROMPT", script)])]);
    let card = run.card("gates_passed");
    assert_eq!(each(&run.events("subtask.assemble_ready"), "costUsd"), json!([0.25, 0.5, 0.125]));
    assert_eq!(each(&run.events("subtask.assemble_ready"), "inputTokens"), json!([1_000, 1_000, 1_000]));
    assert_eq!(usage(&card["subtasks"][0]), json!([0.875, 3_000, 30]));
    assert_eq!(usage(&card["review"]["gates"][0]), json!([0.5, 20, 2]));
    assert_eq!(usage(&card), json!([2.375, 3_060, 36]));
    let shown = run.cli("status", &[]).ok();
    for part in ["$2.38 (3060 tokens in, 36 out)", "$0.88 (3000 tokens in, 30 out)", "$0.50 (20 tokens in, 2 out)"] {
        assert_contains(&shown, part);
    }
}

#[test]
fn what_is_not_reported_is_unknown_and_what_a_failed_turn_spent_counts() {
    let world = acp_world();
    let cases = [
        ("write('x')", json!([null, null, null]), "unknown"),
        ("write('x'); spend(None, 7, 3)", json!([null, 7, 3]), "unknown (7 tokens in, 3 out)"),
        ("write('x'); spend(None, 7, 3, 5); answer['usage']['totalTokens'] = 10", json!([null, 7, 3]), "7 tokens"),
        ("spend(1.0 * turn, 7, 3); write('x'); assert turn > 1", json!([2.0, 7, 3]), "$2.00"),
    ];
    for (script, expected, shown) in cases {
        let run = world.submit(&[&subtasks("a"), &acp("one", &[("ON_PROMPT", script)])]);
        assert_eq!(usage(&run.card("gates_passed")), expected);
        assert_contains(run.cli("status", &[]).ok(), shown);
    }
}

#[test]
fn past_max_cost_usd_a_person_is_asked_and_a_retry_grants_as_much_again() {
    let world = acp_world();
    let author = acp("one", &[("ON_PROMPT", "write('x'); spend(0.6, 1, 1)")]);
    let run = world.submit(&[&subtasks("a b:a c:b d:c e:d"), &author, "[steering]\nmax_cost_usd = 1"]);
    let card = run.card("cost_limit");
    assert_eq!(each(&card["subtasks"], "turns"), json!([1, 1, 0, 0, 0]));
    assert_contains(&card["review"]["detail"], "$1.20");
    run.steer(&["retry"]);
    assert_eq!(each(&run.card("cost_limit")["subtasks"], "turns"), json!([1, 1, 1, 1, 0]));
    run.steer(&["retry"]);
    assert_eq!(run.card("gates_passed")["cost_usd"], 3.0);
}
