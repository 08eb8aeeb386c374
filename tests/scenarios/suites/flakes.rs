//! Tests that fail and then pass on one tree.

use super::*;

/// It fails once each time that the test has written `$SHARED/flake`, on a tree that has some work.
const FLAKY: &str = "import os
def test_shaky():
    if os.path.exists('a.txt') and os.path.exists(os.environ['SHARED'] + '/flake'):
        os.remove(os.environ['SHARED'] + '/flake')
        assert False
";

#[test]
fn a_flaky_test_is_a_notice_that_counts_earlier_flakes_and_at_delivery_needs_no_second_approval() {
    let world = world();
    world.repo.commit(&[("test_it.py", FLAKY)]);
    let flake = || {
        world.release("flake");
        let run = world.submit(&[&subtasks("a b"), &authors(""), &tests(PYTEST)]);
        let card = run.card("gates_passed");
        assert_eq!((turns(&card), &card["review"]["risks"]), (json!([1, 1]), &json!([])));
        assert_eq!(failures(&card["gates"][0]), ["test_it::test_shaky flaky"]);
        (run, text(&card["notices"][0]["detail"]))
    };
    assert_contains(flake().1, "It has not flaked before");
    let (run, notice) = flake();
    assert_contains(notice, "It has flaked 1 time before");

    world.repo.commit(&[("NEWS", "")]);
    world.release("flake");
    run.deliver();
    assert!(!world.shared("flake").exists());
    assert_eq!(world.sql("SELECT count(*) FROM flakes"), ["3"]);
}

#[test]
fn a_flaky_test_that_the_work_adds_goes_back_to_its_author() {
    let world = world();
    world.repo.commit(&[("test_old.py", "def test_it(): pass")]);
    std::fs::write(world.shared("test"), FLAKY).unwrap();
    world.release("flake");
    let run = world.submit(&[&subtasks("a b c"), &authors(r#"b1) cp "$SHARED/test" test_new.py;;"#), &tests(PYTEST)]);
    assert_eq!(turns(&run.card("gates_passed")), json!([1, 2, 1]));
    assert_contains(world.told("prompt-b-2"), "New test, which failed and then passed on the same files: test_new::");
}
