//! The one writer: load a run, call the core, and commit only if nobody else has meanwhile.
//!
//! A step is first tried on this process's copy as it is, in one statement that it shares with others. If the copy was
//! stale, or the step needs more than that statement, it is taken in a transaction that holds the run's row.

use std::sync::Arc;

use anyhow::Result;
use diesel_async::{AsyncConnection, AsyncPgConnection};

use super::cache::Loaded;
use super::commit::{Abort, Commit};
use super::extras::Extra;
use super::load;
use crate::run::*;
use crate::store::queue::requests::Receipt;
use crate::store::{Hold, Patience, Store};
use crate::text::Text;
use crate::wire::{JobMessage, Reply};

/// What commits together with a step, or not at all.
#[derive(Default)]
pub struct Baggage {
    /// The git objects of a job's result.
    pub pack: Vec<u8>,
    pub notes: Vec<Text>,
    pub receipt: Option<Receipt>,
}

pub struct Applied {
    pub answer: Answer,
    /// For the sender, if the input was a request.
    pub reply: Reply,
    /// After a claim, the run as it was committed.
    pub claimed_in: Option<Arc<Run>>,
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
    /// The job that was to be claimed has to wait.
    Held(Hold),
    /// Its agent is waiting out a rate limit.
    Paused(Pause),
}

impl Baggage {
    /// A shared statement that fails may have committed all the same, and then only a receipt that counts prevents a
    /// second effect.
    fn may_share(&self) -> bool {
        Extra::for_baggage(self).is_empty() && self.receipt.as_ref().is_none_or(|receipt| receipt.once)
    }
}

impl Store {
    /// Stores and starts a run that `Run::blank` made.
    pub async fn create(&self, run: Run, baggage: &Baggage) -> Result<Result<Applied, Rebuff>> {
        let slot = self.runs.slot(run.id);
        let (mut copy, mut commit) = (slot.state.lock().await, Commit::on(Loaded { run, version: 0 }));
        let mut applied = match commit.step(&Input::Start, baggage.receipt.as_ref()) {
            Ok(applied) => applied,
            Err(refusal) => return Ok(Err(Rebuff::Refused(refusal))),
        };
        let is_written = (baggage.may_share() && self.write_in_group(&commit).await)
            || commit.write_if_unchanged(&mut *self.connection().await?).await?;
        if !is_written {
            return Ok(Err(Rebuff::Repeated));
        }
        *copy = commit.saved([&mut applied]).if_open();
        Ok(Ok(applied))
    }

    pub async fn apply(&self, id: RunId, input: &Input, baggage: &Baggage) -> Result<Result<Applied, Rebuff>> {
        if baggage.may_share()
            && let Some(applied) = self.apply_together(id, input, baggage.receipt.as_ref()).await
        {
            return Ok(Ok(applied));
        }
        Box::pin(self.apply_alone(id, input, baggage)).await
    }

    /// Looks at the run as it is stored now.
    pub async fn read<T>(&self, id: RunId, look: impl FnOnce(&Run) -> T) -> Result<Option<T>> {
        let slot = self.runs.slot(id);
        let mut copy = slot.state.lock().await;
        let loaded = Box::pin(load::current(&mut *self.connection().await?, id, copy.take())).await?;
        let seen = loaded.as_ref().map(|loaded| look(&loaded.run));
        *copy = loaded.and_then(Loaded::if_open);
        Ok(seen)
    }

    /// For what a later write checks anyway. It looks in Postgres only if this process's copy has nothing to show.
    pub async fn find<T>(&self, id: RunId, look: impl Fn(&Run) -> Option<T>) -> Result<Option<T>> {
        let found = self.runs.slot(id).state.lock().await.as_ref().and_then(|loaded| look(&loaded.run));
        if found.is_some() { Ok(found) } else { Ok(self.read(id, look).await?.flatten()) }
    }

    /// Rivals that only read and tried again would each lose as often as there are rivals. On the row they queue up.
    async fn apply_alone(&self, id: RunId, input: &Input, baggage: &Baggage) -> Result<Result<Applied, Rebuff>> {
        let slot = self.runs.slot(id);
        // The run is out of its slot while it may differ from what is stored, so an error or a panic just drops it.
        let mut copy = slot.state.lock().await;
        loop {
            let (mut connection, mut commit) =
                (self.connection_with(Patience::to_write(baggage.pack.len())).await?, None);
            let outcome = (*connection).transaction(async |connection| {
                let unknown = || Abort::Rebuffed(Rebuff::Refused(Refusal::unknown_run(id)));
                let loaded = load::locked(connection, id, copy.take()).await?.ok_or_else(unknown)?;
                take_step(connection, commit.insert(Commit::on(loaded)), input, baggage).await
            });
            match outcome.await {
                Ok(mut applied) => {
                    *copy = commit.and_then(|commit| commit.saved([&mut applied]).if_open());
                    return Ok(Ok(applied));
                }
                Err(Abort::Failed(error)) => return Err(error),
                Err(abort) => {
                    *copy = commit.and_then(|commit| commit.undone().if_open());
                    if let Abort::Rebuffed(rebuff) = abort {
                        return Ok(Err(rebuff));
                    }
                }
            }
        }
    }
}

async fn take_step(
    connection: &mut AsyncPgConnection,
    commit: &mut Commit,
    input: &Input,
    baggage: &Baggage,
) -> Result<Applied, Abort> {
    let applied =
        commit.step(input, baggage.receipt.as_ref()).map_err(|refusal| Abort::Rebuffed(Rebuff::Refused(refusal)))?;
    if applied.answer != Answer::Ignored {
        commit.write(connection).await?;
        for extra in Extra::for_input(&commit.run, input).into_iter().chain(Extra::for_baggage(baggage)) {
            extra.write(connection, commit).await?;
        }
    }
    Ok(applied)
}
