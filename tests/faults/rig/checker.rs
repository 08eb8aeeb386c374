//! The promises, judged only by what a user can read: the API, the published events and the repository.

use std::collections::{BTreeMap, BTreeSet};

use super::{Audit, Client, Order};
use crate::harness::*;

const TURN_ENDINGS: [&str; 4] = ["subtask.assemble_ready", "subtask.completed", "run.failed", "run.cancelled"];

/// For a client whose runs have all ended. Returns how many turns were started a second time or more.
pub fn check(client: &Client, audit: &Audit) -> usize {
    assert!(!client.orders.is_empty(), "no run finished");
    // A fault may cost time. Only a job that is lost again and again may cost a person's attention.
    for (run, cause) in &client.troubles {
        assert!(cause.contains("workers in a row"), "{run} opened a card: {cause}");
    }
    let mut repeats = 0;
    for order in &client.orders {
        let read = |rest| eventually("the API answers", || client.get(&format!("/api/runs/{}{rest}", order.id)));
        let (run, events) = (read(""), read("/events")["events"].as_array().unwrap().clone());
        let story = Story { order, run, events };
        audit.expect(&story.events);
        story.ends_by_one_decision();
        story.commits_each_transition_once();
        story.records_before_it_acts();
        if client.troubles.iter().all(|(run, _)| *run != order.id.to_string()) {
            story.charges_once();
        }
        repeats += story.all("subtask.running").len().saturating_sub(story.all("subtask.dispatched").len());
    }
    holds_the_approved_work_once(client);
    until("no process is left behind", || processes_of(client.world).is_empty());
    repeats
}

struct Story<'a> {
    order: &'a Order,
    run: Value,
    events: Vec<Value>,
}

impl Story<'_> {
    fn all(&self, kind: &str) -> Vec<&Value> {
        self.events.iter().filter(|event| event["type"] == kind).map(|event| &event["payload"]).collect()
    }

    #[track_caller]
    fn expect(&self, promise: &str, found: impl Into<Value>, right: impl Into<Value>) {
        let lines = || self.events.iter().map(|event| format!("{event}\n")).collect::<String>();
        assert_eq!(found.into(), right.into(), "{promise}\n{:?}\n{}\n{}", self.order, self.run, lines());
    }

    fn ends_by_one_decision(&self) {
        let (status, counts) =
            if self.order.is_approved { ("completed", [1, 1, 1, 0]) } else { ("declined", [0, 0, 0, 1]) };
        self.expect("it ends as the person decided", self.run["status"].clone(), status);
        let kinds = ["review_approved", "merge_completed", "completed", "declined"];
        let found = kinds.map(|kind| self.all(&format!("coordinator.assembly_{kind}")).len());
        self.expect("one decision, and one delivery for an approval", found, counts);
        let directives = self.run["directives"].as_array().unwrap();
        let is_open = |it: &&Value| !["applied", "relayed", "superseded"].contains(&&*text(&it["status"]));
        self.expect("every directive settles", directives.iter().filter(is_open).count(), 0);
        let notes = directives.iter().filter(|directive| directive["kind"] == "send").count();
        self.expect("a note is stored once", notes, usize::from(self.order.has_note));
    }

    fn commits_each_transition_once(&self) {
        let sequences: Vec<_> = (1..=self.run["sequence"].as_u64().unwrap()).collect();
        self.expect("events have no gaps", each(&json!(self.events), "sequence"), sequences);
        self.expect("it starts once", self.all("coordinator.started").len(), 1);
        let turns = |kinds: &[&str]| {
            let payloads = kinds.iter().flat_map(|kind| self.all(kind));
            let mut turns: Vec<_> = payloads.map(|it| format!("{} {}", it["subtaskId"], it["turn"])).collect();
            turns.sort();
            turns
        };
        let dispatched = turns(&["subtask.dispatched"]);
        self.expect("a turn is dispatched once", BTreeSet::from_iter(&dispatched).len(), dispatched.len());
        self.expect("each turn has one ending", turns(&TURN_ENDINGS), dispatched);
        let failures = self.all("run.failed").into_iter().filter(|failure| failure["reason"] != "lost_too_often");
        self.expect("no fault is blamed on an agent", failures.count(), 0);
    }

    fn records_before_it_acts(&self) {
        let (mut received, mut is_decided) = (Vec::new(), false);
        for event in &self.events {
            let payload = &event["payload"];
            match &*text(&event["type"]) {
                "coordinator.steering_received" => received.push(&payload["directiveId"]),
                "coordinator.steering" => is_decided |= payload["kind"] == "retry",
                "coordinator.steering_decision" => {
                    let is_known = payload["directiveIds"].as_array().unwrap().iter().all(|id| received.contains(&id));
                    self.expect("a decision follows its signals", is_known, true);
                    is_decided = true;
                }
                "subtask.dispatched" if payload["turn"] != 1 => {
                    self.expect("work follows a decision", is_decided, true)
                }
                _ => {}
            }
        }
    }

    /// The failing gate prints a passing verdict line, which must decide nothing.
    fn charges_once(&self) {
        let charge = usize::from(self.order.is_revised);
        self.expect("the plan is charged once", self.run["steering_iterations"].clone(), charge);
        let attempts = &[charge, 0][..self.order.subtasks.len()];
        self.expect("only the rejected subtask is charged", each(&self.run["subtasks"], "recovery_attempts"), attempts);
        self.expect("a rejection is one signal", self.all("coordinator.steering_received").len(), charge);
        self.expect("one assembly a round", self.all("coordinator.assembly_started").len(), charge + 1);
        self.expect("one card", self.all("coordinator.assembly_review_requested").len(), 1);
    }
}

fn holds_the_approved_work_once(client: &Client) {
    let (repo, troubled) = (&client.origin.repo, BTreeMap::from_iter(client.troubles.iter().cloned()));
    let sorted = |lines: &mut dyn Iterator<Item = String>| {
        let mut lines: Vec<_> = lines.collect();
        lines.sort();
        lines
    };
    let listed = |arguments: &[&str]| sorted(&mut repo.git(arguments).lines().map(str::to_owned));
    // After a retry, an author's first turn can come with feedback.
    let is_certain = |file: &String| file.get(..36).is_some_and(|run| !troubled.contains_key(run));
    for target in &client.origin.targets {
        let approved = || client.orders.iter().filter(|order| order.is_approved && order.target == *target);
        let subjects = sorted(&mut approved().flat_map(Order::subjects));
        assert_eq!(listed(&["log", "--format=%s", &format!("main..{target}")]), subjects, "the commits on {target}");
        for tip in listed(&["log", "--walk-reflogs", "--min-parents=1", "--format=%T", target]) {
            assert!(
                client.world.told("gated").contains(&tip),
                "{target} was moved to the tree {tip}, which no gate saw"
            );
        }
        let mut found = listed(&["diff", "--name-only", "main", target]);
        found.retain(is_certain);
        assert_eq!(found, sorted(&mut approved().flat_map(Order::files).filter(is_certain)), "the files on {target}");
    }
    let objects = repo.objects();
    for order in client.orders.iter().filter(|order| !order.is_approved) {
        assert!(!objects.contains(&order.id.to_string()), "declined work reached the repository: {order:?}");
    }
}

/// The command lines of the agents, sandboxes and git commands that this world's workers have started.
/// Each names something in its folder.
pub fn processes_of(world: &World) -> Vec<String> {
    let folder = format!("{}/", world.folder().display());
    let lines =
        std::fs::read_dir("/proc").unwrap().filter_map(|entry| std::fs::read(entry.ok()?.path().join("cmdline")).ok());
    let lines = lines.map(|line| String::from_utf8_lossy(&line).replace('\0', " "));
    lines.filter(|line| line.contains(&folder)).collect()
}
