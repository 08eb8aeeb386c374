//! Authors, committers and messages.

use super::*;

const PEOPLE: &str = "--format=%an <%ae> / %cn <%ce>";

#[test]
fn the_submitter_is_the_author_and_the_workers_identity_if_it_has_one_the_committer() {
    let world = World::new();
    let deliver = |run: Run| {
        run.card("gates_passed");
        run.deliver();
        world.repo.git(&["log", "-1", PEOPLE])
    };
    let plan = one_turn("echo more >> a");
    assert_eq!(deliver(world.submit(&[&plan])), "Reconvene <reconvene@localhost> / Reconvene <reconvene@localhost>");
    assert_eq!(deliver(submit_as_author(&world, world.repo.address(), &[&plan])), format!("{AUTHOR} / {AUTHOR}"));

    configure(&world, &[("user.name", "Pool"), ("user.email", "global@example.com")]);
    world.repo.git(&["config", "user.email", "pool@example.com"]);
    let mut submit = world.command(&["run", &world.plan_file(&plan), "--detach", "--json"]);
    let submitted =
        Finished::of(submit.env("GIT_AUTHOR_NAME", "Üser").env("GIT_AUTHOR_EMAIL", "user@example.com")).json();
    assert_eq!(submitted["author"], "Üser <user@example.com>");
    let run = Run { world: &world, id: text(&submitted["id"]) };
    run.card("gates_passed");
    assert_contains(world.get(&format!("/runs/{}", run.id)).1, "To be committed as Üser");
    assert_eq!(deliver(run), "Üser <user@example.com> / Pool <pool@example.com>");

    let mut message = world.message(&[&plan]);
    message["author"] = AUTHOR.into();
    let reply = world.broker().ask("run", message, lapin::BasicProperties::default());
    let run = Run { world: &world, id: text(&reply["run_id"]) };
    assert_eq!(deliver(run), format!("{AUTHOR} / Pool <pool@example.com>"));
}

#[test]
fn the_template_takes_the_title_the_goal_and_labels_and_its_trailers_stay_trailers() {
    let world = World::new();
    configure(&world, &[("user.name", "User"), ("user.email", "user@example.com")]);
    let delivery = r#"[delivery]
        message = "feat: {title} ({labels.ticket})\n\n{goal}, {{as asked}}.\n\nRefs: {labels.ticket}"
        sign_off = true"#;
    let plan = world.plan_file([&one_turn("touch a"), delivery].concat());
    assert_contains(world.cli(&["run", &plan]).fails(2), "--label ticket=VALUE");
    let label = "ticket=BILL-142\nSigned-off-by: {goal}";
    let run = Run { world: &world, id: text(&world.cli(&["run", &plan, "--label", label, "--json"]).json()["id"]) };
    run.deliver();
    let trailers = format!(
        "Refs: BILL-142\nReconvene-Run: {}\nReconvene-Agent: one\nSigned-off-by: User <user@example.com>",
        run.id
    );
    assert_eq!(
        world.repo.git(&["log", "-1", "--format=%B"]),
        format!("feat: a (BILL-142)\n\nA goal, {{as asked}}.\n\n{trailers}")
    );
    assert_eq!(world.repo.git(&["log", "-1", "--format=%(trailers)"]), trailers);
}

#[test]
fn a_bad_author_or_template_is_refused_with_its_cause() {
    let world = World::new();
    let cases = [
        ("author", json!("no address"), "Name <address>"),
        ("author", json!("One <a@example.com>\nTwo <b@example.com>"), "Name <address>"),
        ("delivery", json!({ "message": "{titel}" }), "{titel} is unknown"),
        ("delivery", json!({ "message": " " }), "delivery.message"),
    ];
    for (key, value, cause) in cases {
        let mut message = world.message(&[&one_turn("touch a")]);
        message[key] = value;
        let (status, answer) = world.post("/api/runs", message);
        assert_eq!(status, 400, "{answer}");
        assert_contains(answer, cause);
    }
}

#[test]
fn a_commit_that_a_person_has_amended_is_never_replaced() {
    let world = World::new();
    let run = submit_as_author(&world, world.repo.address(), &[&one_turn("touch a")]);
    let branch = text(&run.card("gates_passed")["integration_branch"]);
    run.cli("checkout", &[]).ok();
    let mut amend = clean_command("sh", world.folder());
    amend.args([
        "-ec",
        &format!("cd repo; git switch {branch}; echo mine > a; git commit -a --amend --no-edit; git switch main"),
    ]);
    amend.env("GIT_COMMITTER_NAME", "Submitter").env("GIT_COMMITTER_EMAIL", "submitter@example.com");
    Finished::of(amend.env("GIT_COMMITTER_DATE", "@4000000000 +0000")).ok();
    assert_contains(run.cli("checkout", &[]).stderr, "has commits of your own");
    run.cli("approve", &["--yes", "--deliver", "branch"]).ok();
    assert_contains(&run.card("merge_blocked")["review"]["detail"], "has a person's commits");
    assert_eq!(world.repo.git(&["show", &format!("{branch}:a")]), "mine");
}
