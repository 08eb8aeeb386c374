//! Submodules are there for authors and gates, and stay as the repository pins them.

use super::*;

fn add_submodule(outer: &Repo, url: &str, path: &str) {
    let allow = ["-c", "protocol.file.allow=always", "submodule"];
    outer.git(&[&allow[..], &["add", url, path]].concat());
    outer.git(&[&allow[..], &["update", "--init", "--recursive"]].concat());
    outer.git(&["commit", "-m", "Add a submodule"]);
}

/// `libs/lib`, by a relative address, with `inner` inside it.
fn with_submodules(world: &World) -> Repo {
    let [lib, inner] = ["lib", "inner"].map(|name| Repo::new(world.folder(), name));
    inner.commit(&[("deep.h", "deep\n")]);
    lib.commit(&[("lib.h", "pinned\n")]);
    add_submodule(&lib, "../inner", "inner");
    add_submodule(&world.repo, "../lib", "libs/lib");
    lib.commit(&[("lib.h", "newer\n")]);
    lib
}

const IS_POPULATED: &str = r#"grep pinned libs/lib/lib.h; grep deep libs/lib/inner/deep.h
    test -z "$(git status --porcelain)"; git submodule update --init --recursive"#;

#[test]
fn nested_submodules_are_populated_for_authors_and_for_gates_on_another_worker() {
    let world = World::with_worker(&["--roles=coordinator,web,turn,assemble,merge", "--slots=1"]);
    let _gates = world.start_worker("other", &["--roles=gate"]);
    with_submodules(&world);
    let bare = clone(&world, "bare.git", &["--bare"]);
    let author = strict(&format!("{IS_POPULATED}\ntouch $RECONVENE_SUBTASK libs/lib/built.o libs/lib/lib.h"));
    for repo in [&world.repo, &bare] {
        let pinned = repo.git(&["rev-parse", "main:libs/lib"]);
        let run = submit_to(&world, repo.address(), &[&subtasks("a b:a"), &author, &checks(IS_POPULATED)]);
        assert_eq!(each(&passes_at_once(&run)["subtasks"], "files"), json!([["a"], ["b"]]));
        run.deliver();
        assert_eq!(repo.git(&["rev-parse", "main:libs/lib"]), pinned);
    }
}

#[test]
fn a_submodule_that_cannot_be_fetched_opens_a_card_at_no_cost_and_retry_goes_on() {
    let world = World::new();
    let lib = with_submodules(&world);
    let (plain, away) = (clone(&world, "plain", &[]), world.folder().join("away"));
    std::fs::rename(&lib.path, &away).unwrap();
    let run = submit_to(&world, plain.address(), &[&one_turn(IS_POPULATED)]);
    let card = run.card("setup_failed");
    assert_contains(&card["review"]["detail"], "cannot fetch the submodule libs/lib");
    assert_eq!((&card["steering_iterations"], &card["subtasks"][0]["recovery_attempts"]), (&json!(0), &json!(0)));
    std::fs::rename(&away, &lib.path).unwrap();
    run.steer(&["retry"]);
    run.card("no_changes");
}

#[test]
fn an_edit_inside_a_submodule_is_a_failed_turn_and_removing_one_is_work() {
    let world = World::new();
    with_submodules(&world);
    let script = "if [ $RECONVENE_TURN = 1 ]; then echo mine > libs/lib/lib.h; else git rm libs/lib; fi";
    let run = world.submit(&[&one_turn(script), &checks("test ! -e libs")]);
    assert_eq!(run.card("gates_passed")["subtasks"][0]["files"], json!([".gitmodules", "libs/lib"]));
    assert_contains(&run.events("run.failed")[0]["evidence"]["error"], "belongs to the submodule libs/lib");
}

#[test]
fn a_submodule_is_fetched_only_from_where_the_base_says_and_the_worker_allows() {
    let mut world = World::without_worker();
    let allowed = format!("--allow-repo={0}/bare.git,{0}/lib,{0}/inner", world.folder().display());
    world.worker = Some(world.start_worker("home", &["--roles=coordinator,web,turn,assemble", &allowed]));
    with_submodules(&world);
    let bare = clone(&world, "bare.git", &["--bare"]);
    let strict_gates = world.start_worker("other", &["--roles=gate", &format!("--allow-repo={}", bare.address())]);
    let script = "git config --file .gitmodules submodule.libs/lib.url ../secret";
    let run = submit_to(&world, bare.address(), &[&one_turn(script), &checks("grep pinned libs/lib/lib.h")]);
    assert_contains(&run.card("setup_failed")["review"], "/lib; add it to --allow-repo");

    drop(strict_gates);
    let _gates = world.start_worker("other", &["--roles=gate", &allowed]);
    run.steer(&["retry"]);
    run.card("gates_passed");
}
