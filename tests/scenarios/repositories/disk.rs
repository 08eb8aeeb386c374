//! Disk use, and `prune`.

use super::*;

fn kilobytes(world: &World) -> u64 {
    let listed = Finished::of(clean_command("du", world.folder()).args(["-sk", "home"])).stdout;
    listed.split('\t').next().unwrap().parse().unwrap()
}

fn prune(world: &World, arguments: &[&str]) -> Value {
    let home = world.folder().join("home");
    world.cli(&[&["prune", "--json", "--home", home.to_str().unwrap()], arguments].concat()).json()
}

#[test]
fn fifty_runs_that_leave_build_output_use_no_more_disk_than_the_workspaces_hold() {
    let world = World::with_worker(&["--slots=2"]);
    world.repo.commit(&[(".gitignore", "build\n")]);
    let build = "mkdir build; head -c 1000000 /dev/urandom | tee /tmp/out ~/out > build/$RECONVENE_RUN_ID";
    let plan = one_turn(&format!("{build}; echo $RECONVENE_RUN_ID > a")) + &checks(build);
    (0..50).for_each(|_| drop(submit_to(&world, world.repo.address(), &[&plan])));
    until("all are at a card", || world.sql("SELECT count(*) FROM runs WHERE card_reason = 'gates_passed'") == ["50"]);
    let used = kilobytes(&world);
    assert!((2_000..10_000).contains(&used), "{used} kB are left of the 300 MB that was written");
}

#[test]
fn prune_frees_the_caches_and_old_runs_and_keeps_what_an_open_run_needs() {
    let world = World::new();
    world.repo.commit(&[(".gitignore", "build\n")]);
    let plan = one_turn("head -c 3000000 /dev/urandom > build; echo $RECONVENE_TURN >> a");
    let [old, recent, open] = [(); 3].map(|()| world.submit(&[&plan]));
    for run in [&old, &recent, &open] {
        run.card("gates_passed");
    }
    [&old, &recent].iter().for_each(|run| drop(run.cli("decline", &[]).ok()));
    until("all events are published", || world.sql("SELECT 1 FROM events WHERE NOT published").is_empty());
    world.sql(&format!("UPDATE runs SET updated_at = now() - interval '31 days' WHERE id <> '{}'", recent.id));
    // Now only the worker's cache has the open run's base.
    world.repo.git(&["commit", "--amend", "-m", "Rewritten"]);
    world.repo.git(&["reflog", "expire", "--expire=now", "--all"]);
    world.repo.git(&["gc", "--prune=now"]);

    let (before, planned) = (kilobytes(&world), prune(&world, &["--dry-run"]));
    assert!(planned["runs"] == 1 && planned["cache_bytes"].as_u64().unwrap() > 3_000_000, "{planned}");
    assert_eq!((kilobytes(&world), world.get(&old.path("")).0), (before, 200));
    assert_eq!(prune(&world, &[])["runs"], 1);
    assert!(kilobytes(&world) < 1_000);
    assert_eq!([&old, &recent].map(|run| world.get(&run.path("")).0), [404, 200]);
    assert_contains(recent.cli("diff", &[]).ok(), "+1");

    open.request_changes("once more", &[]);
    open.card("gates_passed");
    open.deliver();
    assert_eq!(world.repo.file("a"), "1\n2");
}

#[test]
fn prune_leaves_a_running_job_alone() {
    let world = World::new();
    let script = format!(r#"echo work | tee a "$SHARED/started"; {}; git log -p"#, held_until("go"));
    let run = world.submit(&[&one_turn(&script)]);
    world.told("started");
    assert_eq!(prune(&world, &["--older-than=0s"])["runs"], 0);
    world.release("go");
    assert_eq!(passes_at_once(&run)["subtasks"][0]["files"], json!(["a"]));
}

#[test]
fn a_worker_packs_its_loose_objects_and_drops_the_workspaces_that_have_been_idle_for_a_week() {
    let mut world = World::new();
    // The worker judges by one folder of the store, so these few files look like thousands.
    let hash = |number: &u32| git2::Oid::hash_object(git2::ObjectType::Blob, number.to_string().as_bytes()).unwrap();
    let numbers: String =
        (0..).filter(|it| hash(it).as_bytes()[0] == 0x17).take(10).map(|it| format!("{it} ")).collect();
    let plan = one_turn(&format!("for n in {numbers}; do printf $n > $n; done")) + &checks("true");
    let id = passes_at_once(&world.submit(&[&plan]))["id"].clone();
    world.worker = None;
    let shell = |script| Finished::of(clean_command("sh", world.folder()).args(["-c", script])).ok();
    shell("touch -d '8 days ago' home/cache/repos/*/slots/gate-0.lock");
    let worker = world.start_worker("home", &[]);
    until("the objects are packed", || shell("git -C home/cache/repos/*/store.git count-objects").starts_with("0 "));
    assert_eq!(shell("cd home/cache/repos/*/slots; echo */"), "author-0/\n");
    world.worker = Some(worker);
    Run { world: &world, id: text(&id) }.deliver();
    assert_eq!(world.repo.git(&["ls-files"]).lines().count(), 11);
}

#[test]
fn prune_keeps_one_ref_for_a_line_of_bases_and_a_run_on_an_early_one_goes_on() {
    let world = World::new();
    let runs = ["a", "b"].map(|file| {
        world.repo.commit(&[(file, "\n")]);
        let run = world.submit(&[&one_turn("echo $RECONVENE_TURN >> work")]);
        run.card("gates_passed");
        run
    });
    prune(&world, &[]);
    let mut pins = clean_command("sh", world.folder());
    let pins = Finished::of(pins.args(["-c", "ls home/cache/repos/*/store.git/refs/bases"])).ok();
    assert_eq!(pins.trim(), world.repo.tip());
    runs[0].request_changes("once more", &[]);
    runs[0].card("gates_passed");
    runs[0].deliver();
    assert_eq!(world.repo.file("work"), "1\n2");
}
