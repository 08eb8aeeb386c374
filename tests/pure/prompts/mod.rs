//! Each prompt as an agent reads it. `UPDATE_PROMPTS=1 cargo test prompts` writes the files beside this one anew.

use std::path::Path;

use reconvene::agent::Scale;
use reconvene::agent::prompt::{Assignment, Brief, Situation};
use reconvene::run::*;
use reconvene::support::text::Text;

use super::scene::*;
use super::world::fixtures::*;

#[track_caller]
fn assert_snapshot(name: &str, prompt: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/pure/prompts/{name}.md"));
    if std::env::var_os("UPDATE_PROMPTS").is_some() {
        std::fs::write(&file, prompt).unwrap();
    }
    assert_eq!(prompt, std::fs::read_to_string(&file).unwrap(), "{} has changed", file.display());
}

fn brief<'a>(run: &'a Run, agent: &str, lessons: &'a [Text]) -> Brief<'a> {
    Brief { run, agent: run.config.agent(&agent.parse().unwrap()).unwrap(), folder: Path::new("/brief"), lessons }
}

fn author(run: &Scene, subtask: &str) -> String {
    brief(&run.world.run, "ann", &["Run the formatter last.".into()]).author(&run.turn(subtask), &Situation::default())
}

fn invoices() -> Draft {
    plan("model, route after model, manual").gates(&["tests", "review"]).with(|it| {
        it.plan.goal = "Export invoices as CSV".into();
        let prompts = ["Write an invoice as a row.", "Serve the rows at /export.", "Describe the export."];
        it.plan.subtasks.iter_mut().zip(prompts).for_each(|(subtask, prompt)| subtask.prompt = prompt.into());
    })
}

fn say(run: &mut Scene, verb: Verb, subtask: &str, words: &str) {
    run.send_steer(Steer { instruction: Some(words.into()), ..steer(verb, Some(subtask)) }).unwrap();
}

#[test]
fn the_prompts_of_a_run_with_a_question_a_dispute_and_a_dismissal() {
    let mut run = invoices().start();
    assert_snapshot("author-first", &author(&run, "model"));
    run.put_question("model", "Which format should dates have?");
    say(&mut run, Verb::Answer, "model", "ISO 8601.");
    assert_snapshot("author-answered", &author(&run, "model"));
    run.work("model");
    assert_snapshot("author-dependent", &author(&run, "route"));

    run.work_all();
    run.conclude("review", finding(Verdict::RequestChanges, "The manual is too short.", &["src/manual.rs"]));
    run.dismiss(2).unwrap();
    run.assemble();
    run.conclude("review", finding(Verdict::RequestChanges, "The route has no paging.", &["src/route.rs"]));
    say(&mut run, Verb::Redirect, "route", "Stream the rows.");
    assert_snapshot("author-revising", &author(&run, "route"));

    run.dispute("route", "Streamed rows need no paging.");
    run.assemble();
    let JobSpec::Check(check) = run.spec("review") else { panic!("not a review") };
    let judge = brief(&run.world.run, JUDGE, &[]);
    assert_snapshot("reviewer", &judge.reviewer(&check, Scale::Review, b"+ a line\n"));
    assert_snapshot("safety-reviewer", &judge.reviewer(&check, Scale::Safety, b"+ a line\n"));
    assert_snapshot("scribe", &judge.scribe());
}

#[test]
fn the_prompt_of_a_planner_whose_draft_was_sent_back() {
    let Draft { plan, config, .. } = invoices();
    let (document, feedback) = ("- [x] Invoices\n- [ ] An export".into(), "Leave out the manual.".into());
    let assignment = Assignment {
        goal: &plan.goal,
        document: Some(&document),
        config: &config,
        earlier: &plan.subtasks,
        feedback: vec![&feedback],
    };
    assert_snapshot("planner", &assignment.prompt("draft.toml", None));
}
