//! Who may have untracked files copied out of the user's checkout.

use reqwest::Method;

use super::*;

const SECRET: &str = "PASSWORD=swordfish";

fn peeking(world: &World, path: &str) -> Value {
    world.repo.write(".env", SECRET);
    world.message(&[&one_turn("cat .env"), &format!("[workspace]\ncopy = ['{path}']")])
}

fn submit_with_new_token<'a>(world: &'a World, scope: &str, mut plan: Value) -> Run<'a> {
    let token = text(&world.cli(&["token", "create", scope, "--scope", scope, "--json"]).json()["token"]);
    plan["id"] = "peek".into();
    let ask = || world.send(world.request(Method::POST, "/api/runs").bearer_auth(&token).json(&plan));
    Run { world, id: text(&eventually("it starts", || Some(ask()).filter(|(status, _)| *status == 201)).1["id"]) }
}

#[test]
fn no_submitter_but_the_stacks_owner_can_copy_what_the_base_commit_does_not_list() {
    let world = World::new();
    // The file in the checkout is not the one in the commit.
    world.repo.commit(&[("reconvene.toml", "[workspace]\ncopy = ['.env.example']")]);
    world.repo.write("reconvene.toml", "[workspace]\ncopy = ['.env']");
    let published = world.broker().ask("run", peeking(&world, ".env"), Default::default());
    let runs = [
        submit_with_new_token(&world, "submit", peeking(&world, ".env")),
        submit_with_new_token(&world, "review", peeking(&world, "./.env")),
        Run { world: &world, id: text(&published["run_id"]) },
    ];
    for run in &runs {
        let card = run.wait();
        assert!(!run.cli("logs", &[]).ok().contains(SECRET));
        assert_eq!(card["review"]["reason"], "setup_failed");
        assert_contains(&card["review"]["detail"], "reconvene.toml on main does not list");
    }

    world.repo.commit(&[("reconvene.toml", "[workspace]\ncopy = ['.env']")]);
    for run in &runs {
        run.steer(&["retry"]);
        passes_at_once(run);
        assert_contains(run.cli("logs", &[]).ok(), SECRET);
    }
}

#[test]
fn a_private_stacks_own_token_may_copy_any_file() {
    let stack = Servers::start(&[]);
    let repo = Repo::new(&stack.folder, "repo");
    repo.write(".env", SECRET);
    repo.write("plan.toml", one_turn("cat .env") + "[workspace]\ncopy = ['.env']");
    let run = Finished::of(stack.command().args(["run", "plan.toml", "--json"]).current_dir(&repo.path)).json();
    assert_eq!(run["review"]["reason"], "no_changes");
    assert_contains(stack.cli(&["logs", &text(&run["id"])]).ok(), SECRET);
}
