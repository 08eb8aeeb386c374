//! Whose an `id` is.

use reqwest::Method;
use uuid::Uuid;

use crate::harness::*;

fn token(world: &World, name: &str) -> String {
    text(&world.cli(&["token", "create", name, "--scope", "submit", "--json"]).json()["token"])
}

fn post(world: &World, token: &str, path: &str, body: &Value) -> (u16, Value) {
    let ask = || world.send(world.request(Method::POST, path).bearer_auth(token).json(body));
    eventually("a coordinator answers", || Some(ask()).filter(|(status, _)| *status != 202))
}

fn ticket(repo: &str) -> Value {
    json!({ "id": "TICKET-1", "goal": "Fix it", "repo": repo })
}

#[test]
fn an_id_that_comes_from_another_sender_or_for_another_repository_or_run_starts_another_run() {
    let world = World::with_worker(&["--roles=web,coordinator"]);
    let (billing, search, named) = (token(&world, "billing"), token(&world, "search"), Uuid::new_v4());
    let mut with_run_id = ticket("/billing");
    with_run_id["run_id"] = json!(named);
    let requests = [
        (&billing, ticket("/billing")),
        (&search, ticket("/search")),
        (&search, ticket("/billing")),
        (&billing, ticket("/search")),
        (&billing, with_run_id),
    ];
    let submit_all = || requests.each_ref().map(|(token, body)| post(&world, token, "/api/runs", body).1);
    let runs = json!(submit_all());
    assert_eq!(each(&runs, "repo"), json!(["/billing", "/search", "/billing", "/search", "/billing"]));
    assert_eq!(runs[4]["id"], json!(named));
    assert_eq!(each(&json!(submit_all()), "id"), each(&runs, "id"), "each repeat gets its own first answer");
    assert_eq!(world.sql("SELECT count(*) FROM runs"), ["5"]);
}

#[test]
fn two_senders_signals_with_one_id_both_count() {
    let world = World::with_worker(&["--roles=web,coordinator"]);
    let run = Run { world: &world, id: text(&world.post("/api/runs", ticket("/billing")).1["id"]) };
    let signal = |feedback| json!({ "run_id": run.id, "id": "1", "source": "step", "severity": "advisory", "feedback": feedback });
    let (lint, audit) = (token(&world, "lint"), token(&world, "audit"));
    for _ in 0..2 {
        post(&world, &lint, &run.path("/signals"), &signal("unused import"));
        post(&world, &audit, &run.path("/signals"), &signal("old library"));
        world.broker().ask("signal", signal("slow test"), Default::default());
    }
    let heard = each(&run.events("coordinator.steering_received"), "feedback");
    assert_eq!(heard, json!(["unused import", "old library", "slow test"]));
}

#[test]
fn a_request_that_comes_again_whole_by_the_other_transport_is_a_repeat() {
    let world = World::with_worker(&["--roles=web,coordinator"]);
    let publish = |repo| world.broker().ask("run", ticket(repo), Default::default())["run_id"].clone();
    let post = |repo| world.post("/api/runs", ticket(repo)).1["id"].clone();
    assert_eq!(publish("/billing"), post("/billing"));
    assert_eq!(post("/search"), publish("/search"));
    assert_eq!(world.sql("SELECT count(*) FROM runs"), ["2"]);
}

#[test]
fn a_run_id_that_is_taken_on_another_repository_is_refused() {
    let world = World::with_worker(&["--roles=web,coordinator"]);
    let id = Uuid::new_v4();
    let submit = |repo| world.post("/api/runs", json!({ "run_id": id, "goal": "Fix it", "repo": repo }));
    assert_eq!([submit("/billing").0, submit("/billing").0], [201, 201]);
    let (status, refusal) = submit("/search");
    assert_eq!(status, 400);
    assert_contains(&refusal["message"], "is taken by a run on another repository");
}
