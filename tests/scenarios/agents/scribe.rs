//! The scribe's lessons, and `reconvene notes`.

use super::*;

fn delivered<'a>(world: &'a World, scribe: &str) -> Run<'a> {
    let roster = agent("one", WRITES_ITS_FILE, "") + &agent("scribe", scribe, "roles = []");
    let run = world.submit(&[&subtasks("a"), &roster, &tests(WANTS_A_REVISION), "[scribe]\nagent = \"scribe\""]);
    run.card("gates_passed");
    run.deliver();
    run
}

fn notes(world: &World) -> Value {
    world.cli(&["notes", "--repo", ".", "--json"]).json()
}

#[test]
fn lessons_from_the_feedback_reach_later_runs_in_that_repository_until_they_are_deleted() {
    let world = World::new();
    let scribe = r#"tee "$SHARED/asked"; touch litter
        printf '%s\n' 'LESSON: Write two lines.' '1. **Lesson**: Run make.' 'Some prose.' 'LESSON: Run make.' 'LESSON:'"#;
    delivered(&world, scribe);
    assert_contains(world.told("asked"), "Too short.");
    assert_eq!(each(&notes(&world), "note"), json!(["Run make.", "Write two lines."]));
    assert_eq!(world.repo.git(&["ls-files"]), "README.md\na.txt");

    delivered(&world, scribe);
    assert_contains(world.told("prompt-a-1"), "- Write two lines.\n- Run make.");
    assert_eq!(each(&notes(&world), "note"), json!(["Run make.", "Write two lines."]));

    let id = text(&notes(&world)[0]["id"]);
    world.cli(&["notes", "delete", &id]).ok();
    assert_contains(world.cli(&["notes", "delete", &id]).fails(1), "no note");
    assert_contains(world.cli(&["notes"]).ok(), "Write two lines.");
    let (elsewhere, author) = (Repo::new(world.folder(), "elsewhere"), agent("one", WRITES_ITS_FILE, ""));
    world.submit(&[&subtasks("b"), &author]).card("gates_passed");
    world.submit(&[&format!("repo = {:?}\n", elsewhere.address()), &subtasks("c"), &author]).card("gates_passed");
    assert!(world.told("prompt-b-1").contains("two lines") && !world.told("prompt-b-1").contains("Run make"));
    assert!(!world.told("prompt-c-1").contains("two lines"));
}

#[test]
fn a_scribe_that_fails_or_is_limited_for_long_neither_undoes_nor_holds_up_the_delivery() {
    let world = World::new();
    for (scribe, reason) in
        [("echo 'LESSON: Half.'; exit 1", "status 1"), ("echo 'Usage limit reached. Try again in 2h'", "rate limited")]
    {
        let run = delivered(&world, scribe);
        assert_contains(&run.events("coordinator.assembly_scribe_completed")[0]["reason"], reason);
        assert_eq!(run.status()["merged_commit"], world.repo.tip());
    }
    assert_eq!(notes(&world), json!([]));
}

#[test]
fn a_talkative_scribe_is_held_to_five_short_lessons() {
    let world = World::new();
    delivered(&world, r#"for n in $(seq 50); do echo "LESSON: $n $(seq -s ' ' 200)"; done"#);
    let lengths: Vec<_> =
        notes(&world).as_array().unwrap().iter().map(|it| text(&it["note"]).chars().count()).collect();
    assert_eq!(lengths, [400; 5]);
}

#[test]
fn a_scribe_waits_out_a_short_limit() {
    let world = World::new();
    let scribe = r#"mkdir "$SHARED/limited" && { echo 'Retry after 1s'; exit 75; }; echo 'LESSON: Be patient.'"#;
    delivered(&world, scribe);
    assert_eq!(each(&notes(&world), "note"), json!(["Be patient."]));
}

#[test]
fn a_run_with_no_feedback_has_no_scribe() {
    let world = World::new();
    let roster = agent("one", WRITES_ITS_FILE, "") + &agent("scribe", "echo 'LESSON: Invented.'", "roles = []");
    let run = world.submit(&[&subtasks("a"), &roster, "[scribe]\nagent = \"scribe\""]);
    run.card("gates_passed");
    run.deliver();
    assert_eq!((run.events("coordinator.assembly_scribe_completed"), notes(&world)), (json!([]), json!([])));
}
