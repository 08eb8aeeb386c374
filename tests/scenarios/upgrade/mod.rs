//! Today's programs on a database that 0.1.0 wrote. Once it is loaded, nothing here names a table.

mod endings;
mod fixture;

use lapin::BasicProperties;
use reqwest::Method;

use self::fixture::{Posted, Published, Recorded, Sent, assert_kept, left_by};
use crate::harness::*;

/// With a worker that migrates the database and serves the API, and moves no run.
fn upgraded() -> (World, Recorded) {
    let (mut world, recorded) = left_by("0.1.0");
    world.worker = Some(world.start_worker("web", &["--roles", "web", "--public-url", &recorded.public_url]));
    (world, recorded)
}

/// The one thing that an old card gains.
fn take_out_flaky_gate_risks(value: &mut Value) {
    match value {
        Value::Array(items) => {
            items.retain(|item| item["kind"] != "flaky_gate");
            items.iter_mut().for_each(take_out_flaky_gate_risks);
        }
        Value::Object(fields) => fields.values_mut().for_each(take_out_flaky_gate_risks),
        _ => {}
    }
}

#[track_caller]
fn assert_reads_as_before(world: &World, recorded: &Recorded, chosen: impl Fn(&str) -> bool) {
    for (path, was) in recorded.reads.iter().filter(|(path, _)| chosen(path)) {
        let name = recorded.runs.iter().find(|(_, id)| path.contains(*id)).map_or("", |(name, _)| name);
        let (status, mut is) = world.get(path);
        take_out_flaky_gate_risks(&mut is);
        assert_eq!(status, 200, "{name} {path}: {is}");
        assert_kept(was, &is, &format!("{name} {path}"));
    }
}

#[test]
fn every_run_event_log_diff_note_token_and_sign_in_reads_as_it_did() {
    let (world, recorded) = upgraded();
    assert_reads_as_before(&world, &recorded, |_| true);
    assert_kept(&recorded.tokens, &world.cli(&["token", "list", "--json"]).json(), "the tokens");

    // With an empty body, whoever may make the request is told that it is invalid.
    let run = recorded.run(&world, "gates_passed");
    let answers = |secret: &str| {
        let ask = |method, rest| world.send(world.request(method, &run.path(rest)).bearer_auth(secret)).0;
        [ask(Method::GET, ""), ask(Method::POST, "/signals"), ask(Method::POST, "/assembly/review")]
    };
    assert_eq!(answers(&recorded.secrets["read"]), [200, 403, 403]);
    assert_eq!(answers(&recorded.secrets["submit"]), [200, 400, 403]);
    assert_eq!(answers(&recorded.secrets["review"]), [200, 400, 400]);
    assert_eq!(answers(&recorded.session), [200, 400, 400]);
}

fn post_again(world: &World, recorded: &Recorded, posted: &Posted) -> (u16, Value) {
    let request = world.request(Method::POST, &posted.path).bearer_auth(&recorded.secrets[&posted.scope]);
    world.send(request.header("content-type", "application/json").body(posted.body.clone()))
}

fn publish_again(broker: &Broker, published: &Published) -> Value {
    let mut properties = BasicProperties::default();
    if let Some(id) = published.properties.get("message_id") {
        properties = properties.with_message_id(id.as_str().into());
    }
    if let Some(user) = published.properties.get("user_id") {
        properties = properties.with_user_id(user.as_str().into());
    }
    broker.ask(&published.key, &published.body, properties)
}

#[test]
fn a_request_that_is_sent_again_gets_its_first_answer_and_has_no_second_effect() {
    let (world, recorded) = upgraded();
    let early = recorded.requests.iter().find_map(|sent| match sent {
        Sent::Http(posted) if posted.answer["run_id"] == recorded.runs["deferred-and-resent"] => Some(posted),
        _ => None,
    });
    let (status, answer) = post_again(&world, &recorded, early.unwrap());
    assert_eq!(status, 202, "{answer}");
    assert_kept(&early.unwrap().answer, &answer, "the answer while there is no coordinator");

    // It takes no job back within this lease, so the only run that it moves is the one that awaits its decision.
    let _coordinator = world.start_worker("coordinator", &["--roles", "coordinator", "--lease", "1h"]);
    for name in ["deferred", "deferred-and-resent"] {
        until(&format!("{name} is created"), || recorded.run(&world, name).status()["stage"] == "prepare");
    }
    let broker = world.broker();
    for sent in &recorded.requests {
        match sent {
            Sent::Amqp(published) => {
                assert_kept(&published.answer, &publish_again(&broker, published), &published.body)
            }
            Sent::Http(posted) => {
                let ask = || Some(post_again(&world, &recorded, posted)).filter(|(status, _)| *status != 202);
                let (status, answer) = eventually("a coordinator answers", ask);
                // Where the answer is the run, it is the run as it stands now.
                let (first_status, first) = match posted.status {
                    202 => (201, json!({ "id": posted.answer["run_id"] })),
                    status if posted.answer.get("goal").is_some() => (status, json!({ "id": posted.answer["id"] })),
                    status => (status, posted.answer.clone()),
                };
                assert_eq!(status, first_status, "{}: {answer}", posted.body);
                assert_kept(&first, &answer, &posted.body);
            }
        }
    }
    assert_eq!(world.get("/api/runs?limit=1000").1["runs"].as_array().unwrap().len(), recorded.runs.len());
    let is_at_rest = |path: &str| path.contains("/events") && !path.contains(&recorded.runs["steering"]);
    assert_reads_as_before(&world, &recorded, is_at_rest);
}
