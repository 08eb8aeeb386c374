//! The publishers in `examples/`. `scripts/test` installs their libraries.

use std::path::Path;

use crate::harness::*;

fn delivers_a_run(program: &str, example: &str) {
    let (world, project) = (World::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let plan = world.message(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, ""), &tests("test -e a.txt")]);
    let mut publisher = clean_command(which::which(program).unwrap(), world.folder());
    publisher.arg(project.join("examples/publishers").join(example)).arg(world.plan_file(format!("\u{feff}{plan}")));
    publisher.env("RECONVENE_AMQP_URL", &world.amqp_url).env("NODE_PATH", project.join("target/node/node_modules"));
    let printed = Finished::of(&mut publisher).ok();
    assert_contains(&printed, "1 coordinator.started\n");
    assert_contains(&printed, &format!("delivered as {}", world.repo.tip()));
    assert_eq!(world.repo.file("a.txt"), "one 1");
}

#[test]
fn the_python_publisher_takes_a_run_from_submission_to_delivery() {
    delivers_a_run("/usr/bin/python3", "publish.py");
}

#[test]
fn the_node_publisher_takes_a_run_from_submission_to_delivery() {
    delivers_a_run("node", "publish.js");
}
