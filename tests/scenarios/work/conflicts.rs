//! Conflicts, and what is left of each side.

use super::*;

const CODE: &str = "start\n1\n2\n3\n4\n5\nend\n";
const KEEP_OWN: &str = "sed -i -e '/^<<<<<<</,/^=======/d' -e '/^>>>>>>>/d' $file";

/// `a` and `b` each add a line at the same two places of `$file`. Then `b` gets the conflict.
fn conflicting<'a>(world: &'a World, file: &str, resolution: &str) -> Run<'a> {
    let script = format!(
        r#"file={file}; case $RECONVENE_TURN in
        1) sed -i -e "/^start/a top of $RECONVENE_SUBTASK" -e "/^end/i foot of $RECONVENE_SUBTASK" $file ;;
        {resolution} ;; esac"#
    );
    world.submit(&[&subtasks("a b"), &strict(&script)])
}

#[test]
fn a_union_attribute_merges_as_git_would_with_no_turn() {
    let world = World::new();
    world.repo.commit(&[("docs/.gitattributes", "NEWS merge=union\n"), ("docs/NEWS", "old\n")]);
    let run = world.submit(&[&subtasks("a b"), &strict("echo $RECONVENE_SUBTASK >> docs/NEWS")]);
    passes_at_once(&run);
    world.repo.commit(&[("docs/NEWS", "old\ntarget\n")]);
    run.deliver();
    assert_eq!(world.repo.file("docs/NEWS"), "old\ntarget\na\nb");
}

#[test]
fn keeping_one_side_is_a_risk_that_shows_the_lost_lines_until_they_are_back() {
    let world = World::new();
    world.repo.commit(&[("code", CODE)]);
    let turns = format!("2) {KEEP_OWN} ;; 3) touch other ;; 4) printf 'top of a\\nfoot of a\\n' >> code");
    let run = conflicting(&world, "code", &turns);
    let lost = "`b` settled a conflict in code by dropping the change that it is built on\n+ top of a\n+ foot of a";
    for _ in 0..2 {
        assert_eq!(run.card("gates_passed")["review"]["risks"], json!([{ "kind": "work_discarded", "detail": lost }]));
        assert_contains(run.cli("approve", &["--yes"]).stderr, "work_discarded");
        assert_contains(world.get(&format!("/runs/{}", run.id)).1, "+ foot of a");
        run.request_changes("Again.", &["--subtask", "b"]);
    }
    assert_eq!(run.card("gates_passed")["review"]["risks"], json!([]));
}

#[test]
fn only_a_hunk_that_ends_as_one_side_with_the_others_lines_nowhere_counts() {
    let world = World::new();
    world.repo.commit(&[("code", CODE)]);
    let no_markers = "sed -i '/^[<=>]\\{7\\}/d' code";
    let cases = [
        (format!("2) {no_markers}"), ""),
        (format!("2) {KEEP_OWN}; sed -i 's/of b/of both/' code"), ""),
        (format!("2) {KEEP_OWN}; printf 'top of a\\n  foot of a\\n' >> code"), ""),
        (format!("2) {no_markers}; sed -i '/foot of b/d' code"), "its own earlier change\n+ foot of b"),
        (format!("2) {KEEP_OWN}; exit 1 ;; 3) true"), "+ top of a\n+ foot of a"),
    ];
    for (resolution, lost) in cases {
        let risks = conflicting(&world, "code", &resolution).card("gates_passed")["review"]["risks"].clone();
        assert_eq!(risks.as_array().unwrap().len(), usize::from(!lost.is_empty()), "{resolution}: {risks}");
        assert!(text(&risks[0]["detail"]).ends_with(lost), "{resolution}: {risks}");
    }
}

#[test]
fn a_lost_binary_change_and_a_deletion_over_an_edit_are_risks_too() {
    let world = World::new();
    world.repo.commit(&[("image", "\0old"), ("code", CODE)]);
    let script = r"printf '\0%s' $RECONVENE_SUBTASK > image
        if [ $RECONVENE_SUBTASK = a ]; then echo mended >> code; else rm -f code; fi";
    let card = world.submit(&[&subtasks("a b"), &strict(script)]).card("gates_passed");
    let dropped = "by dropping the change that it is built on";
    let expected =
        format!("`b` settled a conflict in code {dropped}\n+ mended\n`b` settled a conflict in image {dropped}");
    assert_eq!(card["review"]["risks"][0]["detail"], expected);
}

#[test]
fn in_a_lock_file_it_is_only_a_notice() {
    let world = World::new();
    world.repo.commit(&[("Cargo.lock", CODE)]);
    let card = conflicting(&world, "Cargo.lock", &format!("2) {KEEP_OWN}")).card("gates_passed");
    assert_eq!(card["review"]["risks"], json!([]));
    assert_contains(&notices(&card, "work_discarded")[0], "conflict in Cargo.lock");
}
