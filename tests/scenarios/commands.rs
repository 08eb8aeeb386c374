//! The commands that look and decide.

use std::io::Write;
use std::process::Stdio;

use crate::harness::*;

#[test]
fn run_shows_progress_and_ends_with_the_card_and_the_commands_to_type() {
    let world = World::new();
    world.repo.write("reconvene.toml", agent("one", WRITES_ITS_FILE, "") + &tests("true"));
    let shown = world.cli(&["run", "-m", "Fix the bug"]).ok();
    for part in ["goal: one starts turn 1", "goal: one changed 1 file", "the gate tests passes", "(gates_passed)"] {
        assert_contains(&shown, part);
    }
    let approve = shown.lines().find_map(|line| line.trim().strip_prefix("reconvene approve ")).unwrap();
    let approve: Vec<_> = approve.split(' ').collect();
    world.cli(&[&["approve"], &approve[..]].concat()).ok();
    assert_eq!(world.cli(&["wait", approve[0], "--json"]).json()["status"], "completed");
    assert_eq!(world.repo.history()[1], "Fix the bug");
}

#[test]
fn the_demo_shows_a_hand_over_a_rebuild_and_an_escalation_and_delivers() {
    let world = World::new();
    let shown = world.cli(&["demo", "--approve"]).ok();
    let story = ["tests requests changes", "careful takes total over from hasty", "to be rebuilt on that: receipt"];
    for part in story.into_iter().chain(["(steering_budget_exhausted)", "delivered as", "Print a receipt"]) {
        assert_contains(&shown, part);
    }
    let run = Run { world: &world, id: text(&world.cli(&["demo", "--json"]).json()["id"]) };
    run.request_changes("Give an example", &["--file", "MANUAL.md"]);
    run.card("gates_passed");
}

#[test]
fn approve_with_no_tree_asks_and_with_another_tree_is_refused() {
    let world = World::new();
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "")]);
    let old_tree = text(&run.card("gates_passed")["tree_hash"]);
    run.request_changes("more", &[]);
    run.card("gates_passed");
    assert_contains(run.cli("approve", &["--tree", &old_tree]).fails(1), "look again");
    assert_contains(run.cli("approve", &[]).fails(2), "--yes");

    let answer = |typed: &str| {
        let mut asking = world
            .command(&["approve", &run.id])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        asking.stdin.take().unwrap().write_all(typed.as_bytes()).unwrap();
        asking.wait().unwrap().code()
    };
    assert_eq!((answer("\n"), &run.status()["status"]), (Some(1), &json!("awaiting_review")));
    assert_eq!((answer("Y\n"), &run.wait()["status"]), (Some(0), &json!("completed")));
}

#[test]
fn list_filters_by_status_and_label() {
    let world = World::new();
    let submit = |ticket: &str| {
        world.submit(&[&format!("labels = {{ ticket = \"{ticket}\" }}\n"), &subtasks("a"), &agent("one", "true", "")])
    };
    let (first, second) = (submit("A=1"), submit("B"));
    first.card("gates_passed");
    second.steer(&["stop"]);
    let ids = |filter: &[&str]| each(&world.cli(&[&["list", "--json"], filter].concat()).json(), "id");
    assert_eq!(ids(&[]), json!([second.id, first.id]));
    assert_eq!(ids(&["--limit", "1"]), json!([second.id]));
    assert_eq!(ids(&["--status", "stopped"]), json!([second.id]));
    assert_eq!(ids(&["--label", "ticket=A=1"]), json!([first.id]));
    assert_contains(world.cli(&["list"]).ok(), &first.id[..8]);
    assert_contains(world.cli(&["status", "nonsense"]).fails(1), "reconvene list");
}

#[test]
fn logs_show_what_was_printed_without_its_control_characters() {
    let world = World::new();
    let author = agent("one", r"printf '\033[31mred\033[0m \000 \377 \033]0;title\007done'; touch a.txt", "");
    let run = world.submit(&[&subtasks("a"), &author, &tests("echo checked")]);
    run.card("gates_passed");
    let log = run.cli("logs", &["a"]).ok();
    assert!(
        log.starts_with("==> a turn 1 by one\nred ")
            && log.ends_with("done\n")
            && !log.contains(['\x1b', '\0', '\x07']),
        "{log:?}"
    );
    assert_eq!(run.cli("logs", &["tests"]).ok(), "==> tests round 1\nchecked\n");
    assert_contains(run.cli("logs", &["other"]).fails(1), "use one of a, tests");
}

#[test]
fn diff_is_a_patch_that_git_applies() {
    let world = World::new();
    let run = world.submit(&[&subtasks("a b"), &agent("one", &format!("{WRITES_ITS_FILE}\nrm README.md"), "")]);
    let tree = text(&run.card("gates_passed")["tree_hash"]);
    assert!(!run.cli("diff", &["--subtask", "b"]).ok().contains("a.txt"));
    world.repo.git(&["apply", "--index", &world.plan_file(run.cli("diff", &[]).ok())]);
    assert_eq!(world.repo.git(&["write-tree"]), tree);
}

#[test]
fn checkout_follows_new_rounds_but_never_drops_a_persons_commit() {
    let world = World::new();
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "")]);
    let branch = text(&run.card("gates_passed")["integration_branch"]);
    run.cli("checkout", &[]).ok();
    run.request_changes("more", &[]);
    run.card("gates_passed");
    run.cli("checkout", &[]).ok();
    assert_eq!(world.repo.git(&["show", &format!("{branch}:a.txt")]), "one 1\none 2");

    world.repo.git(&["switch", &branch]);
    world.repo.commit(&[("mine.txt", "mine")]);
    world.repo.git(&["switch", "main"]);
    assert_contains(run.cli("checkout", &[]).fails(1), "commits of your own");
}

#[test]
fn wait_gives_up_after_its_timeout_and_the_run_goes_on() {
    let world = World::new();
    let run = world.submit(&[&subtasks("a"), &agent("one", &held_until("go"), "")]);
    assert_contains(run.cli("wait", &["--timeout", "100ms"]).fails(1), "still in progress");
    world.release("go");
    run.card("gates_passed");
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let (folder, (reader, writer)) = (tempfile::tempdir().unwrap(), std::io::pipe().unwrap());
    drop(reader);
    let finished = Finished::of(
        clean_command(env!("CARGO_BIN_EXE_reconvene"), folder.path()).args(["completions", "bash"]).stdout(writer),
    );
    assert_eq!((finished.status, &finished.stderr[..]), (Some(0), ""));
}
