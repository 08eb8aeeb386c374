//! Drafting a run's subtasks from its goal.

use anyhow::Result;
use reconvene::agent::prompt::Assignment;
use reconvene::agent::{AgentCall, Session, planner};
use reconvene::git::{Checkout, Kept, SlotClass, tree_of};
use reconvene::pool::{Claim, Report};
use reconvene::run::{Claimed, CommitId, Outcome, Source};
use uuid::Uuid;

use super::workspace::{ensure_intact, site};
use crate::host::worker::Worker;

pub async fn run(worker: &Worker, claim: &Claim, base: &Claimed<CommitId>) -> Result<Report> {
    let (run, agent, head) = (&claim.run, claim.agent()?, **base);
    let cache = worker.base_objects(run, head).await?;
    let checkout = Checkout { tree: cache.with(move |store| tree_of(store, head)).await?, head };
    let workspace =
        site(worker, claim, &cache, []).await?.open(&cache, SlotClass::Reviewer, checkout, Kept::Reused).await?;

    let said =
        run.all_feedback().into_iter().map(|id| &run.directives[id]).filter(|it| it.source() == Source::HumanReview);
    let assignment = Assignment {
        goal: &run.submission.goal,
        document: None,
        config: &run.config,
        earlier: run.state.proposal.as_deref().map_or(&[], Vec::as_slice),
        feedback: said.map(|directive| &directive.feedback).collect(),
    };
    let session = Session::passing(&worker.home, Uuid::new_v4())?;
    let call = AgentCall::new(agent, &worker.sandbox, workspace.place, &session, &claim.log, &claim.stop);
    let tell = |line: String| claim.log.write(format!("[{line}]\n").as_bytes());
    let (plan, usage) = planner::draft(&call, &assignment, &tell).await?;
    ensure_intact(&workspace.slot)?;
    let outcome = match plan {
        Ok(plan) => Outcome::Drafted(base.clone(), plan.subtasks),
        Err(ending) => ending.without_work(claim.job(), &agent.name),
    };
    Ok(Report { usage, ..outcome.into() })
}
