//! The one writer: load a run, call the core, and commit only if nobody else has meanwhile.

use std::sync::Arc;

use anyhow::Result;
use chrono::{SubsecRound, Utc};

use super::cache::Loaded;
use super::commit::{Abort, Commit};
use super::requests::Receipt;
use super::{Store, load};
use crate::run::*;
use crate::text::Text;
use crate::wire::JobMessage;

/// What commits together with a step, or not at all.
#[derive(Default)]
pub struct Baggage {
    /// The git objects of a job's result.
    pub pack: Vec<u8>,
    pub notes: Vec<Text>,
    pub receipt: Option<Receipt>,
}

pub struct Applied<T> {
    pub answer: Answer,
    /// What the caller read from the run as the step left it.
    pub seen: T,
    pub outbox: Outbox,
}

/// What is committed, and is now to be published.
#[derive(Default)]
pub struct Outbox {
    pub jobs: Vec<JobMessage>,
    pub events: Vec<Event>,
}

/// Why nothing was written.
#[derive(Debug)]
pub enum Rebuff {
    Refused(Refusal),
    /// The receipt, or the run to create, is there already.
    Repeated,
    /// The claim would take the agent past its `max_parallel`.
    AgentBusy,
}

impl Store {
    /// Stores and starts a run that `Run::blank` made.
    pub async fn create(&self, run: Run, baggage: &Baggage) -> Result<Result<Applied<()>, Rebuff>> {
        self.write(run.id, Some(run), &Input::Start, baggage, |_, _| ()).await
    }

    pub async fn apply<T>(
        &self,
        id: RunId,
        input: &Input,
        baggage: &Baggage,
        look: impl FnOnce(&Run, Answer) -> T,
    ) -> Result<Result<Applied<T>, Rebuff>> {
        self.write(id, None, input, baggage, look).await
    }

    /// Looks at the run as it is stored now.
    pub async fn read<T>(&self, id: RunId, look: impl FnOnce(&Run) -> T) -> Result<Option<T>> {
        let mut slot = self.runs.lock(id).await;
        let loaded = load::current(&mut *self.connection().await?, id, slot.take()).await?;
        let seen = loaded.as_ref().map(|loaded| look(&loaded.run));
        *slot = loaded.filter(is_open);
        Ok(seen)
    }

    /// For what a later write checks anyway. It looks in Postgres only if this process's copy has nothing to show.
    pub async fn find<T>(&self, id: RunId, look: impl Fn(&Run) -> Option<T>) -> Result<Option<T>> {
        let found = self.runs.lock(id).await.as_ref().and_then(|loaded| look(&loaded.run));
        if found.is_some() { Ok(found) } else { Ok(self.read(id, look).await?.flatten()) }
    }

    async fn write<T>(
        &self,
        id: RunId,
        new: Option<Run>,
        input: &Input,
        baggage: &Baggage,
        look: impl FnOnce(&Run, Answer) -> T,
    ) -> Result<Result<Applied<T>, Rebuff>> {
        // The run is out of its slot while it may differ from what is stored, so an error or a panic just drops it.
        let mut slot = self.runs.lock(id).await;
        // This process's copy is tried first, as it is. The conditional update tells if it was stale.
        let (mut known, mut is_first_try) = (new.map(|run| Loaded { run, version: 0 }).or_else(|| slot.take()), true);
        loop {
            let is_unchecked = is_first_try && known.is_some();
            if !is_unchecked {
                known = load::current(&mut *self.connection().await?, id, known).await?;
            }
            let Some(Loaded { mut run, version }) = known else {
                return Ok(Err(Rebuff::Refused(RefusalKind::UnknownRun.because(format!("there is no run {id}")))));
            };
            let (head, config) = (run.head.clone(), Arc::clone(&run.config));
            // Postgres keeps microseconds, and a worker's copy must equal what another worker loads.
            let outcome = match step(&mut run, input, Utc::now().trunc_subsecs(6)) {
                Ok(stepped) if stepped.answer != Answer::Ignored => {
                    let commit = Commit { run: &run, before: &head, version, stepped: &stepped, input, baggage };
                    commit.write(self, is_first_try).await.map(|()| (stepped, version + 1))
                }
                _ if is_unchecked => Err(Abort::Overtaken),
                Ok(ignored) => Ok((ignored, version)),
                Err(refusal) => Err(Abort::Rebuffed(Rebuff::Refused(refusal))),
            };
            match outcome {
                Ok((Stepped { answer, events }, version)) => {
                    let outbox = Outbox { jobs: offers(&run), events };
                    run.mark_saved();
                    let seen = look(&run, answer);
                    *slot = Some(Loaded { run, version }).filter(is_open);
                    return Ok(Ok(Applied { answer, seen, outbox }));
                }
                Err(Abort::Failed(error)) => return Err(error),
                Err(abort) => {
                    run.undo(head, config);
                    (known, is_first_try) = (Some(Loaded { run, version }).filter(|_| version > 0), false);
                    if let Abort::Rebuffed(rebuff) = abort {
                        *slot = known.filter(is_open);
                        return Ok(Err(rebuff));
                    }
                }
            }
        }
    }
}

fn is_open(loaded: &Loaded) -> bool {
    !loaded.run.head.status().has_ended()
}

/// The jobs that the step queued. A paused one is offered by the sweeper when its time comes.
fn offers(run: &Run) -> Vec<JobMessage> {
    let queued = run.jobs.changed().filter(|(_, job)| job.status == JobStatus::Queued && job.pause.is_none());
    queued.map(|(id, _)| JobMessage::new(run, id)).collect()
}
