//! Requests, as other programs write them.

use reconvene::run::*;
use reconvene::wire::{Request, RequestKind};
use serde_json::{Value, json};

fn read(kind: RequestKind, body: &Value) -> Result<String, RefusalKind> {
    let (run, sender) = (RunId(uuid::Uuid::nil()), Sender::on_broker(None));
    let request = Request::read(kind, body.to_string().as_bytes(), Some(run), &sender);
    request.map(|request| format!("{request:?}")).map_err(|refusal| refusal.error)
}

#[test]
fn an_optional_key_that_is_null_means_the_same_as_one_that_is_left_out() {
    let cases = [
        (RequestKind::Run, json!({ "goal": "Go.", "repo": "/repo" }), "id run_id target labels subtasks agents gates"),
        (
            RequestKind::Signal,
            json!({ "source": "step", "severity": "advisory", "feedback": "Hm." }),
            "id subtask_ids child_run_id target_files tree_hash",
        ),
        (RequestKind::Steer, json!({ "kind": "stop" }), "id instruction target_child_run_id subtask_id"),
        (
            RequestKind::Review,
            json!({ "declined": true }),
            "id approved request_changes tree_hash feedback target_files subtask_ids accept_risks round deliver",
        ),
    ];
    for (kind, mut body, optional) in cases {
        let bare = read(kind, &body).unwrap();
        optional.split(' ').for_each(|key| body[key] = Value::Null);
        assert_eq!(read(kind, &body), Ok(bare));
    }
}

#[test]
fn a_plan_past_2000_subtasks_is_too_large() {
    for (size, refusal) in [(2_000, None), (2_001, Some(RefusalKind::TooLarge))] {
        let subtasks: Value = (0..size).map(|n| json!({ "id": format!("s{n}"), "prompt": "Do it." })).collect();
        let plan = json!({ "goal": "Go.", "repo": "/repo", "subtasks": subtasks });
        assert_eq!(read(RequestKind::Run, &plan).err(), refusal);
    }
}

#[test]
fn a_last_slash_on_the_repository_and_nulls_in_a_subtask_or_an_agent_change_nothing() {
    let plan = |repo, subtask, agent| json!({ "goal": "Go.", "repo": repo, "subtasks": [subtask], "agents": [agent] });
    let bare = plan("/repo", json!({ "id": "a", "prompt": "Go." }), json!({ "name": "x", "preset": "claude" }));
    let typed = plan(
        "/repo/",
        json!({ "id": "a", "prompt": "Go.", "title": null, "role": null, "depends_on": null, "agent": null }),
        json!({ "name": "x", "preset": "claude", "env": null, "model": null, "rate_limit_patterns": null }),
    );
    assert_eq!(read(RequestKind::Run, &typed), Ok(read(RequestKind::Run, &bare).unwrap()));
}
