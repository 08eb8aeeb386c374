//! The HTTP API.

use reqwest::Method;
use uuid::Uuid;

use crate::harness::*;

fn at_a_card(world: &World) -> Run<'_> {
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "")]);
    run.card("gates_passed");
    run
}

fn token(world: &World, scope: &str) -> String {
    text(&world.cli(&["token", "create", scope, "--scope", scope, "--json"]).json()["token"])
}

#[test]
fn every_documented_route_exists_and_needs_a_token_unless_it_says_otherwise() {
    let world = World::new();
    for (path, operations) in crate::schema::openapi()["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap().iter().filter(|(key, _)| *key != "parameters") {
            let (method, path) = (method.to_uppercase().parse().unwrap(), path.replace("{id}", "1"));
            let expected = if operation["security"] == json!([]) { 200 } else { 401 };
            assert_eq!(world.send(world.request(method, &path).bearer_auth("wrong")).0, expected, "{path}");
        }
    }
}

#[test]
fn a_token_can_do_only_what_its_scope_allows_and_nothing_once_it_is_revoked() {
    let world = World::new();
    let (run, read, submit) = (at_a_card(&world), token(&world, "read"), token(&world, "submit"));
    let post = |token: &str, path: &str| world.send(world.request(Method::POST, path).bearer_auth(token).body("{}")).0;
    let paths = ["/api/runs".to_owned(), run.path("/signals"), run.path("/steer"), run.path("/assembly/review")];
    assert_eq!(paths.each_ref().map(|path| post(&read, path)), [403; 4]);
    assert_eq!(paths.each_ref().map(|path| post(&submit, path)), [400, 400, 403, 403]);
    assert_eq!(paths.each_ref().map(|path| post(&world.token, path)), [400; 4]);

    let look = || world.send(world.request(Method::GET, &run.path("")).bearer_auth(&read));
    assert_eq!(look().0, 200);
    assert!(!world.sql("SELECT tokens::text FROM tokens").concat().contains(&read), "only the hash is stored");
    world.cli(&["token", "revoke", "read"]).ok();
    assert_eq!((look().0, &look().1["error"]), (401, &json!("unauthorized")));
}

#[test]
fn the_first_token_needs_only_the_address_of_an_empty_database() {
    let world = World::without_worker();
    world.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public");
    token(&world, "review");
    assert_eq!(each(&world.cli(&["token", "list", "--json"]).json(), "name"), json!(["review"]));
}

#[test]
fn each_kind_of_refusal_has_its_status() {
    let world = World::new();
    let run = at_a_card(&world);
    let (steer, review) = (run.path("/steer"), run.path("/assembly/review"));
    let cases = [
        (steer.clone(), json!({ "kind": "halt" }), 400, "invalid"),
        (steer.clone(), json!({ "kind": "stop", "run_id": Uuid::nil() }), 400, "invalid"),
        (format!("/api/runs/{}/steer", Uuid::nil()), json!({ "kind": "stop" }), 404, "unknown_run"),
        (review.clone(), json!({ "approved": true, "tree_hash": "0" }), 409, "tree_mismatch"),
        (review.clone(), json!({ "request_changes": true, "feedback": "x".repeat(257 << 10) }), 413, "too_large"),
        ("/api/runs".into(), json!({ "goal": "x".repeat(4 << 20) }), 413, "too_large"),
        (review.clone(), json!({ "declined": true }), 200, "null"),
        (review, json!({ "declined": true }), 409, "no_open_card"),
        (steer, json!({ "kind": "amend", "instruction": "more" }), 409, "too_late"),
    ];
    for (path, body, status, error) in cases {
        let answer = world.post(&path, body);
        assert_eq!((answer.0, text(&answer.1["error"]).as_str()), (status, error), "{}", answer.1);
    }
}

#[test]
fn with_no_coordinator_a_request_is_deferred_and_later_applied_even_if_the_queue_was_purged() {
    let world = World::with_worker(&["--roles=web"]);
    let plan = world.message(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "")]);
    let (status, answer) = world.send(world.request(Method::POST, "/api/runs").bearer_auth(&world.token).json(&plan));
    assert_eq!((status, &answer["status"]), (202, &json!("deferred")));
    assert_contains(world.cli(&["status", &text(&answer["run_id"])]).fails(1), "is accepted");
    block_on(world.broker().channel.queue_purge("reconvene.runs".into(), Default::default())).unwrap();
    let (_rest, run) = (world.start_worker("rest", &[]), Run { world: &world, id: text(&answer["run_id"]) });
    until("it is applied", || run.status()["status"] == "awaiting_review");
}

#[test]
fn a_stream_resumes_with_no_gap_and_ends_with_the_run() {
    let world = World::new();
    let run = at_a_card(&world);
    let stream = |after: usize| {
        let request = world.request(Method::GET, &run.path("/stream")).bearer_auth(&world.token);
        block_on(async { request.header("Last-Event-ID", after).send().await }).unwrap()
    };
    let open = stream(3);
    run.request_changes("again", &[]);
    run.card("gates_passed");
    run.deliver();
    let frames = block_on(open.text()).unwrap();
    let field =
        |name| frames.lines().filter_map(move |line| serde_json::from_str::<Value>(line.strip_prefix(name)?).ok());
    let stored = run.all_events();
    assert_eq!(field("data: ").collect::<Vec<_>>(), stored[3..]);
    assert_eq!(field("id: ").collect::<Value>(), (4..=stored.len()).collect::<Value>());
    assert_eq!(stream(stored.len()).status(), 204);
}

#[test]
fn an_open_stream_tells_nothing_more_once_its_token_is_revoked() {
    let world = World::new();
    let run = at_a_card(&world);
    let request = world.request(Method::GET, &run.path("/stream")).bearer_auth(token(&world, "read"));
    let open = block_on(async { request.send().await?.error_for_status() }).unwrap();
    world.cli(&["token", "revoke", "read"]).ok();
    run.steer(&["stop", "-m", "A secret"]);
    assert_contains(run.timeline(), "A secret");
    assert!(!block_on(open.text()).unwrap().contains("A secret"));
}

#[test]
fn an_idle_stream_ends_once_its_token_is_revoked() {
    let world = World::new();
    let run = at_a_card(&world);
    let request = world.request(Method::GET, &run.path("/stream")).bearer_auth(token(&world, "read"));
    let request = request.header("Last-Event-ID", run.all_events().len()).timeout(PATIENCE);
    let open = block_on(async { request.send().await?.error_for_status() }).unwrap();
    world.cli(&["token", "revoke", "read"]).ok();
    assert!(!block_on(open.text()).unwrap().contains("data:"));
}

#[test]
fn notes_past_the_first_page_are_listed() {
    let world = World::new();
    world.sql(
        "INSERT INTO notes (repo, note, run_id) SELECT '/r', n, gen_random_uuid() FROM generate_series(1, 450) AS n",
    );
    let newest_first: Value = (1..=450).rev().map(|n| n.to_string()).collect();
    assert_eq!(each(&world.cli(&["notes", "--json"]).json(), "note"), newest_first);
}

#[test]
fn lists_are_paged_and_filtered() {
    let world = World::with_worker(&["--roles=web,coordinator"]);
    let submit = |n: usize| {
        let mut plan = world.message(&[&subtasks("a")]);
        plan["labels"] = json!({ "parity": (n % 2).to_string(), "team": "a=b & c" });
        world.post("/api/runs", plan).1["id"].clone()
    };
    let mut ids: Vec<_> = (0..7).map(submit).collect();
    ids.reverse();
    let all_pages = |filter: &str| {
        let (mut found, mut after) = (Vec::new(), String::new());
        loop {
            let page = world.get(&format!("/api/runs?limit=3{filter}{after}")).1;
            found.extend(each(&page["runs"], "id").as_array().unwrap().clone());
            let Some(next) = page["next"].as_str() else { return found };
            after = format!("&after={next}");
        }
    };
    assert_eq!(all_pages(""), ids);
    assert_eq!(
        all_pages("&label=parity=0&label=team%3Da%3Db%20%26%20c"),
        ids.iter().step_by(2).cloned().collect::<Vec<_>>()
    );
    let stopped = Run { world: &world, id: text(&ids[2]) };
    stopped.steer(&["stop"]);
    assert_eq!(all_pages("&status=stopped"), ids[2..3]);
    assert_eq!(all_pages("&repo=/elsewhere"), ids[..0]);

    let page = world.get(&stopped.path("/events?after=1&limit=1")).1;
    assert_eq!((each(&page["events"], "sequence"), &page["next"]), (json!([2]), &json!(2)));
    assert_eq!(world.get("/api/runs?status=asleep").0, 400);
}
