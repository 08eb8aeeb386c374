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
    first.card("no_changes");
    second.steer(&["stop"]);
    let ids = |filter: &[&str]| each(&world.cli(&[&["list", "--json"], filter].concat()).json(), "id");
    assert_eq!(ids(&[]), json!([second.id, first.id]));
    assert_eq!(ids(&["--limit", "1"]), json!([second.id]));
    assert_eq!(ids(&["--status", "stopped"]), json!([second.id]));
    assert_eq!(ids(&["--label", "ticket=A=1"]), json!([first.id]));
    assert_eq!(ids(&["--repo", "."]), json!([second.id, first.id]));
    assert_eq!(ids(&["--repo", "/gone"]), json!([]));
    assert_eq!(world.cli(&["status", &format!("reconvene/{}", first.id), "--json"]).json()["id"], first.id);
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
    run.card("no_changes");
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

#[test]
fn a_closed_pipe_does_not_hide_a_failed_check() {
    let (world, (reader, writer)) = (World::without_worker(), std::io::pipe().unwrap());
    drop(reader);
    assert_contains(Finished::of(world.command(&["doctor"]).stdout(writer)).fails(1), "1 check failed");
}

#[test]
fn a_script_that_no_workspace_could_run_is_named_before_a_run_starts() {
    let world = World::without_worker();
    let dry_run = || world.cli(&["run", "-m", "Fix the bug", "--dry-run"]);
    let config = agent("one", "./agent.sh", "");
    world.repo.write("agent.sh", "#!/bin/sh\n");
    world.repo.write("reconvene.toml", format!("{config}[workspace]\ncopy = ['agent.sh']"));
    dry_run().ok();
    world.repo.write("reconvene.toml", config);
    assert_contains(dry_run().fails(2), "./agent.sh is not in the last commit");
    assert_contains(world.cli(&["doctor"]).stdout, "./agent.sh is not in the last commit");
    world.repo.commit(&[("agent.sh", "#!/bin/sh\n")]);
    assert_contains(dry_run().fails(2), "chmod +x ./agent.sh");
    world.repo.git(&["update-index", "--chmod=+x", "agent.sh"]);
    world.repo.git(&["commit", "-m", "Let it run"]);
    dry_run().ok();
    world.repo.write("agent.sh", "#!/bin/sh\r\n");
    world.repo.git(&["-c", "core.fileMode=false", "commit", "-m", "Save it on Windows", "agent.sh"]);
    assert_contains(dry_run().fails(2), "ends in CRLF");
}

#[test]
fn a_request_for_changes_says_which_of_its_files_no_subtask_changed() {
    let world = World::new();
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, "")]);
    run.card("gates_passed");
    let said = run.cli("request-changes", &["-m", "Again", "--file", "./a.txt", "--file", "A.text"]).stderr;
    assert_eq!(said, "No subtask changed A.text.\n");
    run.card("gates_passed");
    let said = run.cli("request-changes", &["-m", "Again", "--file", "A.text"]).stderr;
    assert_eq!(said, "No subtask changed A.text, so every subtask goes back.\n");
}

#[test]
fn no_token_is_made_in_the_private_stack_while_another_pool_is_named() {
    let world = World::without_worker();
    let refused = Finished::of(world.command(&["token", "create", "ci"]).env_remove("RECONVENE_DATABASE_URL"));
    assert_contains(refused.fails(2), "set RECONVENE_DATABASE_URL too");
    assert!(!world.folder().join("client/stack").exists());
}

#[test]
fn bash_completes_commands_flags_and_keywords() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"source <("$0" completions bash); COMP_WORDS=(reconvene "$@"); COMP_CWORD=$#
        _reconvene reconvene "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo -n "${COMPREPLY[*]}""#;
    let cases = [("req", "request-changes"), ("run --dry", "--dry-run"), ("list --status aw", "awaiting_review")];
    for (typed, offered) in cases.into_iter().chain([("steer 3f2a re", "redirect retry")]) {
        let mut bash = clean_command("bash", folder.path());
        bash.args(["-c", script, env!("CARGO_BIN_EXE_reconvene")]).args(typed.split(' '));
        assert_eq!(Finished::of(&mut bash).ok(), offered);
    }
}
