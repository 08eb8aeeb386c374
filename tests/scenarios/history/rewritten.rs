//! A target that is rewritten, and a database that is put back.

use super::*;

const TEXT: &str = "1\n2\n3\n4\n5\n6\n";

/// With a secret in its last commit, in a folder that no subtask touches.
fn leaky() -> World {
    let world = World::new();
    world.repo.commit(&[("src/code", TEXT), ("config/other", "\n"), ("config/deep/key", "hunter2\n")]);
    world
}

/// Also changes a file that the work changes, so that carrying takes a real merge.
fn purge(repo: &Repo) {
    repo.git(&["rm", "config/deep/key"]);
    repo.write("src/code", format!("purged\n{TEXT}"));
    repo.git(&["commit", "--all", "--amend", "--no-edit"]);
    repo.git(&["reflog", "expire", "--expire=now", "--all"]);
    repo.git(&["gc", "--prune=now"]);
    assert!(!repo.holds_anywhere("hunter2"));
}

fn lose_the_cache(world: &mut World) {
    world.worker = Some(world.start_worker("elsewhere", &[]));
}

const APPENDS: &str = "echo $RECONVENE_SUBTASK$RECONVENE_TURN >> src/code";

#[test]
fn a_purged_commit_does_not_come_back_with_a_branch() {
    let world = leaky();
    let run = world.submit(&[&one_turn(APPENDS), &checks("true"), "[delivery]\ndeliver = 'branch'"]);
    let branch = text(&run.card("gates_passed")["integration_branch"]);
    purge(&world.repo);
    run.deliver();
    assert_eq!(world.repo.git(&["rev-parse", &format!("{branch}~1")]), world.repo.tip());
    assert!(!world.repo.holds_anywhere("hunter2"));
}

#[test]
fn work_whose_base_is_gone_everywhere_can_be_read_checked_out_and_delivered() {
    let mut world = leaky();
    let id = world.submit(&[&subtasks("a b:a"), &strict(APPENDS), &checks("true")]).id;
    Run { world: &world, id: id.clone() }.card("gates_passed");
    purge(&world.repo);
    lose_the_cache(&mut world);
    let (run, expected) = (Run { world: &world, id }, format!("purged\n{TEXT}a1\nb1"));
    assert_contains(run.cli("diff", &[]).ok(), " 6\n+a1\n+b1\n");
    assert_contains(world.get(&format!("/runs/{}", run.id)).1, "src/code");
    for more in [&[][..], &["--subtask", "b"]] {
        let branch = text(&run.cli("checkout", &[more, &["--json"]].concat()).json()["branch"]);
        assert_eq!(world.repo.git(&["show", &format!("{branch}:src/code")]), expected);
    }
    run.deliver();
    assert_eq!((world.repo.file("src/code"), &world.repo.history()[2..]), (expected, &["a".into(), "b".into()][..]));
    assert!(!world.repo.holds_anywhere("hunter2"));
}

#[test]
fn work_whose_base_is_gone_everywhere_is_revised_on_the_new_tip() {
    let mut world = leaky();
    let id = world.submit(&[&subtasks("a b:a"), &strict(APPENDS), &checks("true")]).id;
    Run { world: &world, id: id.clone() }.card("gates_passed");
    purge(&world.repo);
    lose_the_cache(&mut world);
    let run = Run { world: &world, id };
    run.request_changes("More.", &["--subtask", "b"]);
    let card = run.card("gates_passed");
    assert_eq!((text(&card["base_commit"]), notices(&card, "base_rewritten").len()), (world.repo.tip(), 1));
    run.deliver();
    assert_eq!(world.repo.file("src/code"), format!("purged\n{TEXT}a1\nb1\nb3"));
}

#[test]
fn work_that_was_delivered_and_reverted_is_not_pushed_again_from_a_backup() {
    let mut world = World::new();
    let id = world.submit(&[&subtasks("a b"), &strict("touch $RECONVENE_SUBTASK")]).id;
    Run { world: &world, id: id.clone() }.card("gates_passed");
    let (name, servers) = (world.name.clone(), world.servers);
    let on_the_server = |statement: String| sql(&servers.at.database_url, &statement);
    let unused = format!("SELECT 1 FROM pg_stat_activity WHERE datname = '{name}'");
    world.worker = None;
    until("the database is idle", || on_the_server(unused.clone()).is_empty());
    on_the_server(format!("CREATE DATABASE backup_{name} TEMPLATE {name}"));
    world.worker = Some(world.start_worker("home", &[]));
    let commit = Run { world: &world, id: id.clone() }.deliver()["merged_commit"].clone();
    world.repo.git(&["revert", "--no-edit", "HEAD", "HEAD~1"]);
    let reverted = world.repo.tip();

    world.worker = None;
    on_the_server(format!("DROP DATABASE {name} WITH (FORCE)"));
    on_the_server(format!("ALTER DATABASE backup_{name} RENAME TO {name}"));
    lose_the_cache(&mut world);
    let ended = Run { world: &world, id }.deliver();
    assert_eq!((&ended["merged_commit"], world.repo.tip()), (&commit, reverted));
    assert_eq!(notices(&ended, "already_delivered").len(), 1);
}

#[test]
fn a_part_that_a_person_has_picked_does_not_count_as_the_delivery() {
    let world = World::new();
    let run = world.submit(&[&subtasks("a b"), &strict("touch $RECONVENE_SUBTASK")]);
    let branch = text(&run.card("gates_passed")["integration_branch"]);
    run.cli("checkout", &[]).ok();
    world.repo.git(&["cherry-pick", &format!("{branch}~1")]);
    assert_eq!(run.deliver()["notices"], json!([]));
    assert_eq!(world.repo.history(), ["The user's commit", "a", "b"]);
}
