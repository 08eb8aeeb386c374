//! Trying the work out from its card.

use reqwest::Method;

use super::*;

/// Serves the workspace, and keeps the head of each request and its own environment in `$SHARED`.
const SERVER: &str = r#"
[preview]
command = ["python3", "-c", '''
import http.server, os
def keep(text): print(text, file=open(os.environ["SHARED"] + "/seen", "a"), flush=True)
class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        keep(f"{self.requestline}\n{self.headers}")
        super().do_GET()
keep(os.environ)
http.server.ThreadingHTTPServer((os.environ["HOST"], int(os.environ["PORT"])), Handler).serve_forever()
''']
"#;

fn listens(url: &str) -> bool {
    std::net::TcpStream::connect(url.trim_start_matches("http://").trim_end_matches('/')).is_ok()
}

#[test]
fn a_preview_opens_from_an_escalated_card_cannot_act_as_the_reviewer_and_ends_with_the_run() {
    // On the pages' own host, where a cookie would reach it.
    let world = World::with_worker(&["--preview-host=127.0.0.1", "--slots=1"]);
    let author = agent("one", r#"echo "<h1>Turn $RECONVENE_TURN</h1>" > index.html"#, "");
    let run = world.submit(&[&subtasks("a"), &author, &tests("echo no; exit 1"), ONE_REVISION, SERVER]);
    let card = run.card("steering_budget_exhausted");
    assert_eq!(card["review"]["preview_url"], Value::Null);
    let browser = open(&run);
    let session = text(&browser.script("return localStorage.getItem('sign-in')"));
    browser.click("#start-preview");
    browser.click("#open-preview");
    browser.follow_to_new_tab();
    browser.wait_for("h1", "Turn 2");
    let url = browser.url();
    assert_eq!(run.status()["review"]["preview_url"], url);

    assert_eq!(browser.script("return [document.cookie, localStorage.length, window.opener]"), json!(["", 0, null]));
    let seen = world.told("seen");
    assert_contains(&seen, "GET / HTTP");
    for secret in [&session, &world.token, "Cookie:", "Authorization:"] {
        assert!(!seen.contains(secret), "{secret} in {seen}");
    }
    let approval = json!({ "approved": true, "tree_hash": card["tree_hash"] });
    let answered = browser.script(&format!(
        "return fetch('{}{}', {{ method: 'POST', mode: 'no-cors', credentials: 'include', body: '{approval}' }})
             .then((response) => response.type)",
        world.url(),
        run.path("/assembly/review")
    ));
    assert_eq!((answered, &run.status()["status"]), (json!("opaque"), &json!("awaiting_review")));

    // The preview does not take the worker's one slot for gates.
    run.request_changes("more", &[]);
    assert_eq!(run.card("steering_budget_exhausted")["review"]["preview_url"], Value::Null);
    assert!(listens(&url));
    run.cli("decline", &[]).ok();
    until("the preview ends", || !listens(&url));
}

#[test]
fn a_preview_that_fails_says_why_and_the_card_can_still_be_approved() {
    let world = World::new();
    let broken = "[preview]\ncommand = 'echo no such script; exit 3'";
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, ""), broken]);
    run.card("gates_passed");
    let start = |token: &str| world.send(world.request(Method::POST, &run.path("/preview")).bearer_auth(token)).0;
    let visitor = world.cli(&["token", "create", "ci", "--scope", "submit", "--json"]).json();
    assert_eq!([start(&text(&visitor["token"])), start(&world.token)], [403, 200]);
    until("the card says why", || html(&world, &format!("/runs/{}", run.id)).contains("exited with status 3. <a"));
    assert_contains(run.cli("logs", &["preview"]).ok(), "no such script");
    run.deliver();
    assert_eq!(start(&world.token), 409);
}

#[test]
fn a_draining_worker_does_not_wait_for_a_preview() {
    let mut world = World::with_worker(&["--grace=1h"]);
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, ""), SERVER]);
    run.card("gates_passed");
    assert_eq!(world.send(world.request(Method::POST, &run.path("/preview")).bearer_auth(&world.token)).0, 200);
    until("it is served", || run.status()["review"]["preview_url"].is_string());
    let worker = world.worker.as_mut().unwrap();
    worker.signal(rustix::process::Signal::TERM);
    assert_eq!(worker.ended(), Some(0));
    assert!(!worker.log().contains("will reconnect"), "{}", worker.log());
}

#[test]
fn a_preview_that_is_starting_can_be_stopped_from_the_card() {
    let world = World::new();
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, ""), "[preview]\ncommand = 'sleep 100'"]);
    run.card("gates_passed");
    let browser = open(&run);
    browser.click("#start-preview");
    browser.click("#stop-preview");
    browser.wait_for("#start-preview", "Start a preview");
    assert_eq!(each(&run.events("coordinator.preview"), "status"), json!(["starting", "ended"]));
}
