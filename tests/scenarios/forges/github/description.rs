//! One process for the whole suite that checks exchanges against GitHub's descriptions. It ends with its input.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use super::*;

static CHECKER: LazyLock<Mutex<Child>> = LazyLock::new(|| {
    let mut node = Command::new(which::which("node").expect("Node.js is missing"));
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/scenarios/forges/github/description.cjs"));
    node.env_clear().env("NODE_PATH", installed("node_modules"));
    Mutex::new(node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
});

pub fn start() {
    LazyLock::force(&CHECKER);
}

/// The answer with all its required fields, and whatever in the exchange goes against the description.
pub fn check(method: &str, target: &str, body: &Value, status: u16, answer: &Value) -> (Value, Vec<String>) {
    let method = method.to_lowercase();
    let exchange = json!({ "method": method, "target": target, "body": body, "status": status, "answer": answer });
    let mut checker = CHECKER.lock().unwrap();
    checker.stdin.as_mut().unwrap().write_all(format!("{exchange}\n").as_bytes()).unwrap();
    let mut line = String::new();
    BufReader::new(checker.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    serde_json::from_str(&line).expect("the checker has ended")
}

#[test]
fn an_exchange_that_github_does_not_describe_is_a_fault() {
    let (pulls, none) = ("/api/v3/repos/team/project/pulls", Value::Null);
    for (method, target, body, status, answer, fault) in [
        ("GET", format!("{pulls}/1/notes"), &none, 200, json!([]), "operation is not described"),
        ("GET", format!("{pulls}?limit=1"), &none, 200, json!([]), "limit is not described"),
        ("GET", format!("{pulls}?state=merged"), &none, 200, json!([]), "allowed values"),
        ("GET", format!("{pulls}/one"), &none, 200, json!({}), "must be integer"),
        ("GET", pulls.into(), &none, 201, json!([]), "status 201"),
        ("GET", pulls.into(), &none, 200, json!([{ "number": "1" }]), "must be integer"),
        ("GET", pulls.into(), &none, 200, json!([{ "index": 1 }]), "index is not described"),
        ("POST", pulls.into(), &json!({ "head": "a" }), 201, json!({}), "'base'"),
        ("POST", "/api/graphql".into(), &json!({ "query": "{ pulls }" }), 200, json!({}), "Cannot query field"),
    ] {
        assert_contains(check(method, &target, body, status, &answer).1.join("\n"), fault);
    }
}
