//! What agents and gates printed.

use axum::Json;
use axum::extract::State as Shared;
use reconvene::run::{Check, CheckReason, JobId, JobSpec, RefusalKind, Run, RunId};
use reconvene::support::text::list as listed;
use reconvene::wire::{LogPage, LogQuery};

use crate::web::auth::Caller;
use crate::web::error::Answer;
use crate::web::extract::{Id, Params};
use crate::web::state::{State, Web};

pub async fn list(
    Shared(web): State,
    _: Caller,
    Id(id): Id<RunId>,
    Params(query): Params<LogQuery>,
) -> Answer<Json<LogPage>> {
    web.logs(&*web.run(id).await?, &query).await.map(Json)
}

impl Web {
    pub(crate) async fn logs(&self, run: &Run, query: &LogQuery) -> Answer<LogPage> {
        let jobs = query.subject.as_deref().map(|subject| jobs_about(run, subject)).transpose()?;
        let limit = query.limit.or(200);
        let describe = |job| run.jobs.get(job).map(|job| (job.spec.subject(run).to_owned(), label(run, &job.spec)));
        let chunks =
            self.store().logs(run.id, jobs.as_deref(), (query.after.unwrap_or(0), limit as i64), describe).await?;
        Ok(LogPage { next: chunks.last().filter(|_| chunks.len() == limit).map(|chunk| chunk.id), chunks })
    }
}

fn jobs_about(run: &Run, subject: &str) -> Answer<Vec<JobId>> {
    let jobs = run.jobs.ids_where(|job| job.spec.subject(run) == subject);
    let gates = run.submission.gates.as_ref().unwrap_or(&run.config.gates).iter().map(|gate| gate.name.as_str());
    let known = run.definitions().map(|subtask| subtask.id.as_str()).chain(gates);
    if jobs.is_empty() && !known.clone().any(|name| name == subject) {
        let message = format!("this run has no subtask or gate `{subject}`; use one of {}", listed(known));
        return Err(RefusalKind::NotFound.because(message).into());
    }
    Ok(jobs)
}

fn label(run: &Run, spec: &JobSpec) -> String {
    match spec {
        JobSpec::Turn(turn) => format!("turn {} by {}", turn.turn, turn.agent),
        JobSpec::Check(Check { round, reason: CheckReason::Experiment(variation), .. }) => {
            let tried = reconvene::narrate::experiment(variation.kind(), &run.subtask_ids(variation.subtasks()));
            format!("round {round}, {tried}")
        }
        JobSpec::Check(Check { reason: CheckReason::BatchSearch, .. }) => {
            "the failed tests, on a part of its batch".to_owned()
        }
        JobSpec::Check(Check { round, .. }) | JobSpec::Preview { round } => format!("round {round}"),
        JobSpec::Base(check) => run.gate(check.gate).name.to_string(),
        _ => String::new(),
    }
}
