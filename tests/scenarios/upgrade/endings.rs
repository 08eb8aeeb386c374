//! Taking each run that 0.1.0 left open to its delivery.

use super::*;

/// A run, the cards that it comes to, and the files that it adds to its target. An author signs its file in each turn.
struct Course {
    name: &'static str,
    cards: &'static [&'static str],
    files: &'static [(&'static str, &'static str)],
}

/// The target of the run that was declined, which is still at the commit that every run started from.
const BASE: &str = "declined";
const PASSES: &[&str] = &["gates_passed"];
const ONCE: &[(&str, &str)] = &[("a.txt", "one")];
const DETAILED: &[(&str, &str)] = &[("a.txt", "one"), ("b.txt", "writer"), ("c.txt", "editor")];

const COURSES: &[Course] = &[
    Course { name: "deferred", cards: PASSES, files: DETAILED },
    Course { name: "deferred-and-resent", cards: PASSES, files: ONCE },
    Course { name: "prepare", cards: PASSES, files: DETAILED },
    Course {
        name: "turns",
        cards: PASSES,
        files: &[("a.txt", "one\none"), ("b.txt", "solo\nsolo"), ("c.txt", "solo"), ("d.txt", "editor")],
    },
    Course { name: "resuming", cards: PASSES, files: &[("a.txt", "one\none")] },
    Course { name: "paused", cards: PASSES, files: &[("a.txt", "draft\nlimited")] },
    Course {
        name: "halting",
        cards: &["setup_failed", "gates_passed"],
        files: &[("a.txt", "absent"), ("b.txt", "one")],
    },
    Course { name: "assemble", cards: PASSES, files: ONCE },
    Course { name: "gates", cards: PASSES, files: ONCE },
    Course { name: "blame", cards: PASSES, files: &[("a.txt", "one"), ("b.txt", "one\none"), ("c.txt", "one")] },
    Course { name: "steering", cards: PASSES, files: &[("a.txt", "one"), ("b.txt", "one\none")] },
    Course { name: "merge", cards: &[], files: DETAILED },
    Course { name: "carried", cards: &[], files: &[("a.txt", "one"), ("moved.txt", "moved")] },
    Course { name: "behind", cards: &[], files: &[("a.txt", "one"), ("b.txt", "one"), ("moved.txt", "moved")] },
    Course { name: "landed", cards: &[], files: ONCE },
    Course { name: "scribe", cards: &[], files: ONCE },
    Course {
        name: "gates_passed",
        cards: PASSES,
        files: &[("a.txt", "one"), ("b.txt", "one\none"), ("both.txt", "b")],
    },
    Course {
        name: "protected",
        cards: PASSES,
        files: &[("a.txt", "one"), ("new.md", "Notes"), ("tests/check.sh", "true")],
    },
    Course {
        name: "steering_budget_exhausted",
        cards: &["steering_budget_exhausted", "gates_passed"],
        files: &[("a.txt", "one\ntwo\nthree")],
    },
    Course {
        name: "lockout_no_context",
        cards: &["lockout_no_context", "gates_passed"],
        files: &[("a.txt", "one\none")],
    },
    Course { name: "rai_red", cards: &["rai_red"], files: ONCE },
    Course { name: "blocking_feedback", cards: &["blocking_feedback"], files: ONCE },
    Course { name: "stale_feedback", cards: &["stale_feedback"], files: ONCE },
    Course {
        name: "turn_failed",
        cards: &["turn_failed", "gates_passed"],
        files: &[("a.txt", "one"), ("b.txt", "one"), ("c.txt", "one")],
    },
    Course { name: "gate_error", cards: &["gate_error", "gates_passed"], files: ONCE },
    Course { name: "setup_failed", cards: &["setup_failed", "gates_passed"], files: DETAILED },
    Course { name: "merge_blocked", cards: &["merge_blocked"], files: ONCE },
    Course {
        name: "cost_limit",
        cards: &["cost_limit", "gates_passed"],
        files: &[("a.txt", "spender"), ("b.txt", "spender")],
    },
];

/// Does at the card what a person would who wants the work delivered.
fn answer(run: &Run, card: &Value) {
    let (route, body) = match text(&card["reason"]).as_str() {
        "steering_budget_exhausted" | "lockout_no_context" => {
            ("/assembly/review", json!({ "request_changes": true, "feedback": "Once more." }))
        }
        "turn_failed" | "gate_error" | "setup_failed" | "merge_blocked" | "cost_limit" => {
            ("/steer", json!({ "kind": "retry" }))
        }
        _ => {
            let risks = each(&card["risks"], "kind");
            ("/assembly/review", json!({ "approved": true, "tree_hash": card["tree_hash"], "accept_risks": risks }))
        }
    };
    let (status, answer) = run.world.post(&run.path(route), body);
    assert!(status < 300, "{answer}\n{}", run.timeline());
}

impl Course {
    fn follow(&self, run: &Run) {
        until("the run exists", || run.world.get(&run.path("")).0 == 200);
        for reason in self.cards {
            answer(run, &run.card(reason)["review"]);
        }
        let ended = run.wait();
        assert_eq!(ended["status"], "completed", "{}", run.timeline());
        let (repo, commit) = (&run.world.repo, text(&ended["merged_commit"]));
        repo.git(&["merge-base", "--is-ancestor", &commit, &text(&ended["target"])]);
        let changed = repo.git(&["diff", "--name-only", "--diff-filter=d", BASE, &commit]);
        let files: Vec<_> =
            changed.lines().map(|path| (path, repo.git(&["show", &format!("{commit}:{path}")]))).collect();
        let files: Vec<_> = files.iter().map(|(path, contents)| (*path, contents.as_str())).collect();
        assert_eq!(files, self.files, "{}", run.timeline());
    }
}

#[test]
fn every_open_run_goes_on_from_where_it_was_and_is_delivered() {
    let (world, recorded) = upgraded();
    let landed = world.repo.git(&["rev-parse", "landed"]);
    // The cures: the target that one run lacked, and the file that mends or frees the scripted agents and gates.
    world.repo.git(&["branch", "setup_failed", BASE]);
    world.release("upgraded");
    let _worker = world.start_worker("home", &["--lease", "3s"]);
    std::thread::scope(|scope| {
        for course in COURSES {
            let (thread, run) =
                (std::thread::Builder::new().name(course.name.into()), recorded.run(&world, course.name));
            thread.spawn_scoped(scope, move || course.follow(&run)).unwrap();
        }
    });
    for status in ["in_progress", "awaiting_review"] {
        assert_eq!(world.get(&format!("/api/runs?status={status}")).1["runs"], json!([]));
    }

    assert_eq!(world.repo.git(&["rev-parse", "landed"]), landed, "what had been pushed is not delivered twice");
    for target in ["deferred", "prepare", "setup_failed", "merge"] {
        let subjects = world.repo.git(&["log", "--reverse", "--format=%s", &format!("{BASE}..{target}")]);
        assert_eq!(subjects, "Add the model\nb\nDescribe the “model”", "the titles on {target}");
    }
    assert_contains(world.get("/api/notes").1, "Finish what was begun.");
}
