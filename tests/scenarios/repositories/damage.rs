//! A cache that was half deleted, or that a killed git has left its locks in, heals by itself.

use super::*;

fn in_cache(world: &World, script: &str) {
    let script = format!("cd home/cache/repos/*/ && {script}");
    Finished::of(clean_command("sh", world.folder()).args(["-ec", &script])).ok();
}

fn delete_object(name: &str) -> String {
    format!("rm store.git/objects/{}/{}", &name[..2], &name[2..])
}

#[test]
fn a_store_that_has_lost_any_part_is_made_again() {
    let world = World::new();
    let run = world.submit(&[&one_turn("echo $RECONVENE_TURN >> a")]);
    let first_tree = text(&run.card("gates_passed")["tree_hash"]);
    let readme = world.repo.git(&["rev-parse", "main:README.md"]);
    for harm in [delete_object(&first_tree), delete_object(&readme) + "; rm -r slots", "rm store.git/HEAD".into()] {
        in_cache(&world, &harm);
        run.request_changes("once more", &[]);
        run.card("gates_passed");
    }
    assert_eq!(run.events("run.failed"), json!([]));
    run.deliver();
    assert_eq!(world.repo.file("a"), "1\n2\n3\n4");
}

#[test]
fn a_workspace_that_is_being_deleted_gives_no_work_and_no_verdict() {
    let world = World::new();
    let wait = |job: &str| format!(r#"echo yes > "$SHARED/{job}"; {}"#, held_until(&format!("{job}-go")));
    let run = world.submit(&[&one_turn(&(wait("author") + "; touch a")), &checks(&(wait("gate") + "; cat README.md"))]);
    for job in ["author", "gate"] {
        world.told(job);
        in_cache(&world, &format!("rm slots/{job}-0/git/index slots/{job}-0/files/README.md"));
        world.release(&format!("{job}-go"));
    }
    let card = passes_at_once(&run);
    assert_eq!(card["subtasks"][0]["files"], json!(["a"]));
    assert_eq!(card["review"]["gates"][0]["flaky"], false);
}

#[test]
fn the_locks_of_a_killed_fetch_stop_no_later_one() {
    let world = World::new();
    passes_at_once(&world.submit(&[&one_turn("true")]));
    in_cache(&world, "for tip in store.git/refs/tips/*; do touch $tip.lock; done");
    world.repo.commit(&[("new", "\n")]);
    passes_at_once(&world.submit(&[&one_turn("test -e new")]));
}
