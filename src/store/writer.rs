//! The one writer: load a run, call the core, and commit only if nobody else has meanwhile.

use std::sync::Arc;

use anyhow::Result;
use chrono::{SubsecRound, Utc};
use diesel_async::{AsyncConnection, AsyncPgConnection};

use super::cache::Loaded;
use super::requests::Receipt;
use super::{Patience, Store, jobs, load, notes, requests, save};
use crate::run::*;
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

enum Abort {
    Overtaken,
    Rebuffed(Rebuff),
    Failed(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Abort {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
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
        *slot = loaded.filter(is_moving);
        Ok(seen)
    }

    async fn write<T>(
        &self,
        id: RunId,
        mut new: Option<Run>,
        input: &Input,
        baggage: &Baggage,
        look: impl FnOnce(&Run, Answer) -> T,
    ) -> Result<Result<Applied<T>, Rebuff>> {
        // The run is out of its slot while it may differ from what is stored, so an error or a panic just drops it.
        let mut slot = self.runs.lock(id).await;
        let mut connection = self.connection_with(Patience::to_write(baggage.pack.len())).await?;
        loop {
            let loaded = match new.take() {
                Some(run) => Some(Loaded { run, version: 0 }),
                None => load::current(&mut connection, id, slot.take()).await?,
            };
            let Some(Loaded { mut run, version }) = loaded else {
                return Ok(Err(Rebuff::Refused(RefusalKind::UnknownRun.because(format!("there is no run {id}")))));
            };
            let (head, config) = (run.head.clone(), Arc::clone(&run.config));
            // Postgres keeps microseconds, and a worker's copy must equal what another worker loads.
            let stepped = match step(&mut run, input, Utc::now().trunc_subsecs(6)) {
                Ok(stepped) => stepped,
                Err(refusal) => return Ok(Err(Rebuff::Refused(refusal))),
            };
            let is_change = stepped.answer != Answer::Ignored;
            if is_change {
                let commit = Commit { run: &run, before: &head, version, stepped: &stepped, input, baggage };
                match connection.transaction(async |connection| commit.run(connection).await).await {
                    Ok(()) => {}
                    Err(Abort::Failed(error)) => return Err(error),
                    Err(abort) => {
                        run.undo(head, config);
                        *slot = Some(Loaded { run, version }).filter(|_| version > 0);
                        let Abort::Rebuffed(rebuff) = abort else { continue };
                        return Ok(Err(rebuff));
                    }
                }
            }
            let outbox = Outbox { jobs: offers(&run), events: stepped.events };
            run.mark_saved();
            let seen = look(&run, stepped.answer);
            *slot = Some(Loaded { run, version: version + i64::from(is_change) }).filter(is_moving);
            return Ok(Ok(Applied { answer: stepped.answer, seen, outbox }));
        }
    }
}

struct Commit<'a> {
    run: &'a Run,
    before: &'a Head,
    version: i64,
    stepped: &'a Stepped,
    input: &'a Input,
    baggage: &'a Baggage,
}

impl Commit<'_> {
    async fn run(&self, connection: &mut AsyncPgConnection) -> Result<(), Abort> {
        let Self { run, before, version, stepped, input, baggage } = *self;
        if version == 0 {
            if !save::insert_run(connection, run).await? {
                return Err(Abort::Rebuffed(Rebuff::Repeated));
            }
        } else if !save::update_run_if_unchanged(connection, run, version, before.plan_status()).await? {
            return Err(Abort::Overtaken);
        }
        if let Some(receipt) = &baggage.receipt
            && !requests::record(connection, receipt, &Reply::applied(run, stepped.answer)).await?
        {
            return Err(Abort::Rebuffed(Rebuff::Repeated));
        }
        if let Answer::Claimed(attempt) = stepped.answer
            && !jobs::agent_has_room(connection, run, attempt.job).await?
        {
            return Err(Abort::Rebuffed(Rebuff::AgentBusy));
        }
        if let Input::Finish { attempt, outcome: Outcome::RateLimited { pause, .. }, .. } = input {
            jobs::pause_agent(connection, run, attempt.job, pause).await?;
        }
        if before.base.is_none() && run.head.base.is_some() {
            save::freeze_config(connection, run).await?;
        }
        if !baggage.pack.is_empty() {
            save::insert_pack(connection, run, version + 1, &baggage.pack).await?;
        }
        if !baggage.notes.is_empty() {
            notes::insert(connection, run, &baggage.notes).await?;
        }
        Ok(save::write_changes(connection, run, version + 1, &stepped.events).await?)
    }
}

/// A run at a card, or ended, holds no memory.
fn is_moving(loaded: &Loaded) -> bool {
    loaded.run.head.status() == RunStatus::InProgress
}

/// The jobs that the step queued. A paused one is offered by the sweeper when its time comes.
fn offers(run: &Run) -> Vec<JobMessage> {
    let queued = run.jobs.changed().filter(|(_, job)| job.status == JobStatus::Queued && job.pause.is_none());
    queued.map(|(id, _)| JobMessage::new(run, id)).collect()
}
