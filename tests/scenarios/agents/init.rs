//! `reconvene init`, and `run --dry-run` on what it writes.

use super::*;

/// What `run --dry-run` makes of the files, for the sample plan and for a bare goal alike.
fn dry_run(world: &World, folder: &std::path::Path) -> Value {
    let check = |arguments: &[&str]| Finished::of(world.command(arguments).current_dir(folder)).json();
    let plan = check(&["run", "plan.toml", "--dry-run", "--json"]);
    assert_eq!(check(&["run", "-m", "A goal", "--dry-run", "--json"])["gates"], plan["gates"]);
    plan
}

#[test]
fn each_kind_of_project_gets_its_test_command_in_files_that_a_dry_run_accepts() {
    let world = World::without_worker();
    install(&world, "claude-agent-acp");
    install(&world, "gemini");
    let venv = |wanted: &str| format!("python3 -m venv --clear .venv && .venv/bin/pip install -q pytest{wanted}");
    let (pytest, plain_npm) = (".venv/bin/python -m pytest", "npm install --no-package-lock");
    let with_script = ("package.json", "\u{feff}{\"scripts\": {\"test\": \"vitest\"}}\r\n");
    let package = "[project]\nname = 'x'\n[project.optional-dependencies]\ntest = ['hypothesis']";
    let cases: [(&[_], _, &str); 9] = [
        (&[("Cargo.toml", "[package]\nname = 'x'")], "cargo test --workspace", "null"),
        (&[("go.mod", "module x")], "go test ./...", "null"),
        (&[with_script, ("package-lock.json", "{}")], "npm test", "npm ci"),
        (&[with_script, ("pnpm-lock.yaml", "")], "pnpm test", "pnpm install --frozen-lockfile"),
        (&[("package.json", r#"{"scripts": {"test": "echo no test specified"}}"#)], "node --test", plain_npm),
        (&[("package.json", r#"{"directories": {"test": "test"}}"#)], "node --test", plain_npm),
        (&[("pyproject.toml", package)], pytest, &venv(" -e '.[test]'")),
        (&[("pyproject.toml", "[tool.coverage]"), ("requirements.txt", "")], pytest, &venv(" -r requirements.txt")),
        (&[("pyproject.toml", package), ("uv.lock", "")], "uv run --with pytest python -m pytest", "uv sync --frozen"),
    ];
    for (number, (files, test, setup)) in cases.into_iter().enumerate() {
        let repo = Repo::new(world.folder(), &format!("project-{number}"));
        repo.commit(files);
        let said = Finished::of(world.command(&["init"]).current_dir(&repo.path)).ok();
        assert_eq!(said.contains("passes if it finds no tests"), test == "node --test");
        let plan = dry_run(&world, &repo.path);
        assert_eq!([text(&plan["gates"][0]["command"]), text(&plan["workspace"]["setup"])], [test, setup]);
        assert_eq!(each(&plan["agents"], "preset"), json!(["claude", "gemini"]));
        assert_eq!(each(&plan["gates"], "kind"), json!(["build-test", "rubberduck", "rai"]));
    }
}

#[test]
fn an_agent_without_its_adapter_is_told_what_to_install() {
    let world = World::without_worker();
    install(&world, "codex");
    world.repo.commit(&[("src/x", ""), ("go.mod", ""), ("Cargo.toml", "")]);
    let said = Finished::of(world.command(&["init"]).current_dir(world.repo.path.join("src"))).ok();
    assert_contains(said, "npm install -g @agentclientprotocol/codex-acp");
    let plan = dry_run(&world, &world.repo.path);
    assert_eq!(each(&plan["gates"], "name"), json!(["rust-tests", "go-tests", "review", "safety"]));
}

#[test]
fn with_nothing_found_it_says_what_is_missing_and_it_replaces_no_file_unasked() {
    let world = World::without_worker();
    world.repo.write("plan.toml", "goal = 'Mine'");
    let said = world.cli(&["init"]).ok();
    ["No agent was found", "No test command was found"].iter().for_each(|part| assert_contains(&said, part));
    assert_eq!(dry_run(&world, &world.repo.path)["goal"], "Mine");
    assert_contains(world.cli(&["init"]).fails(1), "--force");
    assert_eq!(world.cli(&["init", "--force", "--json"]).json()["written"], json!(["reconvene.toml"]));
    assert_contains(Finished::of(world.command(&["init"]).current_dir(world.shared(""))).fails(2), "git init");
}

#[test]
fn init_and_a_goal_lead_to_a_reviewed_change() {
    let mut world = World::without_worker();
    let behaviour = "write('x') if subtask else say('VERDICT: PASS' if 'PASS|' in prompt else 'VERDICT: GREEN')";
    let mut worker = world.worker_command("home");
    world.worker = Some(world.start(worker.env("RECONVENE_PASS_ENV", "SHARED,ON_PROMPT").env("ON_PROMPT", behaviour)));
    install(&world, "claude-agent-acp");
    world.cli(&["init"]).ok();
    let run = world.cli(&["run", "-m", "Add a file", "--json"]).json();
    assert_eq!(each(&run["review"]["gates"], "verdict"), json!(["pass", "pass"]));
    assert_eq!(run["subtasks"][0]["status"], "assemble_ready");
}
