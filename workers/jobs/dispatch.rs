//! From a claimed job to its body.

use std::sync::Arc;

use anyhow::Result;
use futures::FutureExt;
use reconvene::git::BaseGone;
use reconvene::pool::{Claim, LaneSettings, Report};
use reconvene::run::{Lane, Outcome, Task};

use super::{apply, assemble, base, check, draft, merge, prepare, preview, scribe, turn};
use crate::host::worker::Worker;

/// How this worker serves one job queue.
pub fn lane(worker: &Arc<Worker>, lane: Lane) -> LaneSettings {
    let [judge, keeper, doer] = [worker; 3].map(Arc::clone);
    LaneSettings {
        lane,
        slots: worker.settings.slots(),
        host: (lane == Lane::Turn).then_some(worker.host),
        serves: Box::new(move |repo| judge.serves(repo)),
        has_room: Box::new(move || keeper.disk.has_room()),
        body: Arc::new(move |claim| perform(Arc::clone(&doer), claim).boxed()),
    }
}

async fn perform(worker: Arc<Worker>, claim: Claim) -> Result<Report> {
    let job = async {
        let report = body(&worker, &claim).await;
        let has_failed = report.as_ref().map_or(true, |report| matches!(report.outcome, Outcome::Failed { .. }));
        if let Some(base) = claim.task.movable_base().filter(|_| has_failed)
            && let Err(error) = worker.base_objects(&claim.run, base).await
            && let Ok(BaseGone { base, tip }) = error.downcast()
        {
            return Ok(Outcome::BaseGone { base, tip }.into());
        }
        report
    };
    worker.disk.guard(&claim.stop, job, worker.lacks_objects(&claim.run)).await
}

async fn body(worker: &Worker, claim: &Claim) -> Result<Report> {
    match &claim.task {
        Task::Prepare(preparation) => prepare::run(worker, claim, preparation).await,
        Task::Draft(base) => draft::run(worker, claim, base).await,
        Task::Apply(commit) => apply::run(worker, claim, commit).await,
        Task::Turn(turn) => turn::run(worker, claim, turn).await,
        Task::Assemble(assembly) => assemble::run(worker, claim, assembly).await,
        Task::Check(check) => check::run(worker, claim, check).await,
        Task::Base(check) => base::run(worker, claim, check).await,
        Task::Merge(approval) => merge::run(worker, claim, approval).await,
        Task::Scribe(delivered) => scribe::run(worker, claim, delivered).await,
        Task::Preview(round) => preview::run(worker, claim, round).await,
    }
}
