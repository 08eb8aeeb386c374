//! What a job may reach, and what follows when it is refused.

use reqwest::Method;

use super::internet::Internet;
use super::*;

/// Shell that expects each host to answer, or with a `!` before it to be refused, by a plain request and by a tunnel.
fn reaches(hosts: &str) -> String {
    let line = |host: &str| match host.strip_prefix('!') {
        Some(host) => format!("if curl -gfs http://{host}/ || curl -gfsp http://{host}/; then exit 1; fi\n"),
        None => format!("curl -fsS http://{host}/ | grep hello; curl -fsSp http://{host}/ | grep hello\n"),
    };
    hosts.split(' ').map(line).collect()
}

#[test]
fn only_listed_hosts_are_reached_and_a_refusal_becomes_a_notice_with_its_cure() {
    let (mut world, internet) = (World::without_worker(), Internet::new());
    internet.start_worker(&mut world, |worker| worker.arg("--allow-host=*.Operators.test"));
    let script = reaches("public.test a.b.operators.test PUBLIC.test. !elsewhere.test !public.test:81 !operators.test")
        + "curl -fsS -H 'Host: elsewhere.test' http://public.test/ | grep public.test; env > $SHARED/env";
    let run = world.submit(&[&one_turn(&script), "[network]\nhosts = ['public.test:80']"]);
    let card = passes_at_once(&run);
    assert_eq!(blocked_hosts(&run), json!(["elsewhere.test:80", "public.test:81", "operators.test:80"]));
    assert_eq!((&card["review"]["risks"], &card["notices"][0]["kind"]), (&json!([]), &json!("blocked_host")));
    assert_eq!(run.events("coordinator.notice"), card["notices"]);
    for shown in [run.cli("status", &[]).ok(), text(&world.get(&format!("/runs/{}", run.id)).1)] {
        assert_contains(&shown, "--allow-host elsewhere.test");
        assert_contains(&shown, "--allow-host public.test:81");
    }
    // The worker's own proxy gets its login, and the job does not.
    assert_contains(internet.heard().to_lowercase(), "proxy-authorization: basic");
    assert!(!internet.heard().contains("elsewhere") && !world.told("env").contains("hunter2"));
}

#[test]
fn an_address_that_is_not_public_is_refused_under_any_name_unless_the_operator_names_it() {
    let (mut world, internet, service) = (World::without_worker(), Internet::new(), Internet::new());
    internet.start_worker(&mut world, |worker| worker.arg("--allow-host=*"));
    let refused =
        reaches("public.test unknown.test !inward.test !link.test !10.1.2.3 !0xa.1.2.3 ![fd00::1] ![64:ff9b::a01:203]");
    let run = world.submit(&[&one_turn(&refused), "[network]\nhosts = ['inward.test', '10.*']"]);
    assert_contains(&passes_at_once(&run)["notices"][0]["detail"], "its address is not public");
    assert!(["inward", "link.test", "10.1.2.3", "fd00", "ff9b"].iter().all(|name| !internet.heard().contains(name)));

    let direct = format!("intranet.test:{}", service.port);
    internet.start_worker(&mut world, |worker| worker.arg(format!("--allow-host=*,10.1.*,{direct}")));
    passes_at_once(&world.submit(&[&one_turn(&reaches(&format!("inward.test 10.1.2.3 {direct} !link.test")))]));
    assert_eq!(service.heard().matches("GET / ").count(), 2);
}

#[test]
fn a_submitter_who_cannot_review_gets_only_the_hosts_that_the_base_lists() {
    let (mut world, internet) = (World::without_worker(), Internet::new());
    internet.start_worker(&mut world, |worker| worker);
    let plan = world.message(&[&one_turn(&reaches("public.test")), "[network]\nhosts = ['public.test']"]);
    let submit = |scope| {
        let token = text(&world.cli(&["token", "create", scope, "--scope", scope, "--json"]).json()["token"]);
        let (_, run) = world.send(world.request(Method::POST, "/api/runs").bearer_auth(token).json(&plan));
        Run { world: &world, id: text(run.get("id").unwrap_or(&run["run_id"])) }
    };
    let by_queue = world.broker().ask("run", &plan, Default::default());
    let runs = [submit("submit"), Run { world: &world, id: text(&by_queue["run_id"]) }];
    for run in &runs {
        assert_contains(
            &run.card("setup_failed")["review"]["detail"],
            "reconvene.toml on main does not list public.test",
        );
    }
    assert_eq!(internet.heard(), "");
    passes_at_once(&submit("review"));

    world.repo.commit(&[("reconvene.toml", "\u{feff}[network]\r\nhosts = ['Public.Test']\r\n")]);
    runs[0].steer(&["retry"]);
    runs[0].card("no_changes");
}

#[test]
fn a_host_that_the_base_needs_too_blames_no_author_and_retry_works_after_the_cure() {
    let (mut world, internet) = (World::without_worker(), Internet::new());
    internet.start_worker(&mut world, |worker| worker);
    let author = one_turn("touch a");
    let in_setup = world.submit(&[&author, "[workspace]\nsetup = 'curl -fsS http://setup.test/'"]);
    let in_gate = world.submit(&[&author, &tests("curl -fsS http://gate.test/")]);
    let in_agent = world.submit(&[&one_turn("curl -fsS http://model.test/")]);
    for (run, host) in [(&in_setup, "setup.test"), (&in_gate, "gate.test"), (&in_agent, "model.test")] {
        let card = run.card("setup_failed");
        assert_contains(text(&card["review"]["detail"]), &format!("`hosts = [\"{host}\"]`"));
        assert_eq!((&card["steering_iterations"], &card["subtasks"][0]["turns"]), (&json!(0), &json!(1)));
    }
    world.repo.commit(&[("reconvene.toml", "[network]\nhosts = ['setup.test', 'gate.test']")]);
    for run in [&in_setup, &in_gate] {
        run.steer(&["retry"]);
        assert_eq!(run.card("gates_passed")["steering_iterations"], 0);
    }
    let id = in_agent.id.clone();
    internet.start_worker(&mut world, |worker| worker.arg("--allow-host=model.test"));
    let in_agent = Run { world: &world, id };
    in_agent.steer(&["retry"]);
    in_agent.card("no_changes");
}

#[test]
fn a_host_that_only_the_work_needs_goes_back_to_its_author() {
    let (mut world, internet) = (World::without_worker(), Internet::new());
    internet.start_worker(&mut world, |worker| worker);
    let author =
        r#"cat > "$SHARED/prompt"; if [ $RECONVENE_TURN = 1 ]; then echo curl -fs new.test; else echo true; fi > more"#;
    let run = world.submit(&[&one_turn(author), &checks("curl -fs telemetry.test || true; [ ! -e more ] || sh more")]);
    assert_eq!(run.card("gates_passed")["steering_iterations"], 1);
    assert_contains(world.told("prompt"), "new.test:80 was refused");
}

#[test]
fn an_agent_reaches_what_the_workers_base_url_names_and_not_what_a_plans_does() {
    let (mut world, internet, model) = (World::without_worker(), Internet::new(), Internet::new());
    let local = format!("http://localhost:{}/v1", model.port);
    internet.start_worker(&mut world, |worker| {
        worker.arg("--pass-env=*_BASE_URL").env("LOCAL_BASE_URL", &local).env("OUR_BASE_URL", "http://inward.test/v1")
    });
    let script = format!("set -ex\ncurl -fsS $LOCAL_BASE_URL; touch a\n{}", reaches("inward.test !elsewhere.test"));
    let author = agent("one", &script, "env = { THEIR_BASE_URL = 'http://elsewhere.test/' }");
    passes_at_once(&world.submit(&[&subtasks("a"), &author, &checks(&reaches("!inward.test"))]));
    assert_contains(model.heard(), "GET /v1 ");
}

#[test]
fn a_host_that_cannot_be_used_is_refused_with_the_reason() {
    let world = World::new();
    let (status, refusal) =
        world.post("/api/runs", world.message(&[&one_turn("true"), "[network]\nhosts = ['https://a.test/']"]));
    assert_eq!(status, 400);
    assert_contains(&refusal["message"], "no scheme or path");
    for (flag, said) in [
        ("--allow-host=localhost", "localhost:5432"),
        ("--job-memory=4", "with its unit"),
        ("--min-free-disk=much", "such as"),
    ] {
        assert_contains(Finished::of(world.worker_command("other").arg(flag)).fails(2), said);
    }
}
