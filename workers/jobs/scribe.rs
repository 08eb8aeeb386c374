//! After delivery, an agent turns the run's feedback into lessons for later runs in the same repository.

use std::collections::HashSet;

use anyhow::Result;
use reconvene::agent::prompt::LESSON_MARK;
use reconvene::agent::{AgentCall, Ending, Session};
use reconvene::git::{Checkout, Kept, SlotClass, stand_in_commit};
use reconvene::pool::{Claim, Report};
use reconvene::run::{Approval, Claimed, Delivered, Outcome};
use reconvene::support::output::Excerpt;
use reconvene::support::text::Text;
use uuid::Uuid;

use super::workspace::{Briefing, site};
use crate::host::worker::Worker;

const MOST_LESSONS: usize = 5;
const LONGEST_LESSON: usize = 400;

pub async fn run(worker: &Worker, claim: &Claim, delivered: &Claimed<Delivered>) -> Result<Report> {
    let (run, agent, Approval { base, tree, .. }) = (&claim.run, claim.agent()?, delivered.approval.clone());
    let cache = worker.objects(run, base).await?;
    let head = cache.with(move |store| stand_in_commit(store, base, tree, "The delivered work")).await?;
    let site = site(worker, claim, &cache, []).await?;
    let mut workspace = site.open(&cache, SlotClass::Reviewer, Checkout { tree, head }, Kept::Reused).await?;
    let briefing = Briefing::in_place(worker, claim, &mut workspace.place).await?;

    let (session, mut answer) = (Session::passing(&worker.home, Uuid::new_v4())?, Excerpt::default());
    let call = AgentCall::new(agent, &worker.sandbox, workspace.place, &session, &claim.log, &claim.stop);
    let reply = call.ask(&briefing.to(agent, claim).scribe(), false, &mut |bytes| answer.push(bytes)).await;
    let mut known: HashSet<_> = briefing.to(agent, claim).lessons.iter().cloned().collect();
    let lessons: Vec<_> = answer.text().lines().filter_map(lesson).collect();
    let (outcome, notes) = match reply.ending.unless_limited(reply.suspected_limit.filter(|_| lessons.is_empty())) {
        Ending::Finished => {
            let new = lessons.into_iter().filter(|lesson| known.insert(lesson.clone()));
            (Outcome::Scribed(delivered.clone()), new.take(MOST_LESSONS).collect())
        }
        ending => (ending.without_work(claim.job(), &agent.name), Vec::new()),
    };
    Ok(Report { usage: reply.usage, notes, ..outcome.into() })
}

fn lesson(line: &str) -> Option<Text> {
    let line = line.trim_start_matches(|c: char| c.is_ascii_digit() || " \t-*_#.)".contains(c));
    let (mark, rest) = line.split_at(line.find(':')? + 1);
    let lesson = Text::from(rest.trim_start_matches(['*', '_'])).headline(LONGEST_LESSON);
    (mark.replace(['*', '_'], "").eq_ignore_ascii_case(LESSON_MARK) && !lesson.is_empty()).then(|| lesson.into())
}
