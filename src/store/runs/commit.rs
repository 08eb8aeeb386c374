//! Steps of one run, taken on this process's copy and not yet stored.

use std::sync::Arc;

use anyhow::Result;
use chrono::{SubsecRound, Utc};
use diesel_async::AsyncPgConnection;

use super::cache::Loaded;
use super::changes::Changes;
use super::statement::{Locked, write_if_unchanged};
use crate::plan::{AgentName, Config};
use crate::run::*;
use crate::store::queue::{holds, requests};
use crate::store::{Applied, Hold, Outbox, Rebuff, Receipt};
use crate::wire::{JobMessage, Reply};

pub(crate) enum Abort {
    Overtaken,
    Rebuffed(Rebuff),
    Failed(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Abort {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

pub(crate) struct Commit {
    pub run: Run,
    /// Of the run before the steps. 0 for a new run.
    pub version: i64,
    pub before: Head,
    config_before: Arc<Config>,
    has_effect: bool,
    pub events: Vec<Event>,
    claimed: Vec<JobId>,
    /// A commit answers one request at most.
    pub receipt: Option<(Receipt, Reply)>,
}

impl Commit {
    pub fn on(Loaded { run, version }: Loaded) -> Self {
        let (before, config_before) = (run.head.clone(), Arc::clone(&run.config));
        Self { run, version, before, config_before, has_effect: false, events: vec![], claimed: vec![], receipt: None }
    }

    /// A refused or ignored input changes nothing.
    pub fn step(&mut self, input: &Input, receipt: Option<&Receipt>) -> Result<Applied, Refusal> {
        // Postgres keeps microseconds, and a worker's copy must equal what another worker loads.
        let Stepped { answer, events } = step(&mut self.run, input, Utc::now().trunc_subsecs(6))?;
        let reply = Reply::applied(&self.run, answer);
        if answer != Answer::Ignored {
            self.has_effect = true;
            self.events.extend(events);
            self.receipt = receipt.map(|receipt| (receipt.clone(), reply.clone())).or(self.receipt.take());
        }
        if let Answer::Claimed(attempt) = answer {
            self.claimed.push(attempt.job);
        }
        Ok(Applied { answer, reply, claimed_in: None, outbox: Outbox::default() })
    }

    /// The agents whose jobs are claimed.
    pub fn started_agents(&self) -> impl Iterator<Item = &AgentName> {
        self.claimed.iter().filter_map(|&job| self.run.jobs[job].spec.agent(&self.run))
    }

    pub fn starts_delivery(&self) -> bool {
        self.claimed.iter().any(|&job| self.run.jobs[job].spec.lane() == Lane::Merge)
    }

    /// Whether its conditions held.
    pub async fn write_if_unchanged(&self, connection: &mut AsyncPgConnection) -> Result<bool> {
        Ok(!write_if_unchanged(connection, &[&Changes::new(self)], Locked::Wait).await?.is_empty())
    }

    pub async fn write(&self, connection: &mut AsyncPgConnection) -> Result<(), Abort> {
        if !self.write_if_unchanged(connection).await? {
            return Err(self.obstacle(connection).await?.map_or(Abort::Overtaken, Abort::Rebuffed));
        }
        Ok(())
    }

    /// Why the statement wrote nothing. None if the cause has gone since.
    async fn obstacle(&self, connection: &mut AsyncPgConnection) -> Result<Option<Rebuff>> {
        Ok(if let Some((receipt, _)) = &self.receipt {
            requests::answer_to(connection, &receipt.key).await?.map(|_| Rebuff::Repeated)
        } else if let Some(agent) = self.started_agents().next() {
            holds::agent_pause(connection, agent).await?.map(Rebuff::Paused)
        } else if self.starts_delivery() && holds::has_delivery_ahead(connection, self.run.id).await? {
            Some(Rebuff::Held(Hold::DeliveryAhead))
        } else {
            None
        })
    }

    pub fn undone(mut self) -> Loaded {
        self.run.undo(self.before, self.config_before);
        Loaded { run: self.run, version: self.version }
    }

    /// Completes the steps' results. The first gets all that there is to publish.
    pub fn saved<'a>(self, results: impl IntoIterator<Item = &'a mut Applied>) -> Loaded {
        let Self { mut run, version, has_effect, events, claimed, .. } = self;
        // A paused job is offered by the sweeper when its time comes.
        let queued = run.jobs.changed().filter(|(_, job)| job.status == JobStatus::Queued && job.pause.is_none());
        let mut outbox = Outbox { jobs: queued.map(|(id, _)| JobMessage::new(&run, id)).collect(), events };
        run.mark_saved();
        let claimed_in = (!claimed.is_empty()).then(|| Arc::new(run.clone()));
        for applied in results {
            (applied.outbox, applied.claimed_in) = (std::mem::take(&mut outbox), claimed_in.clone());
        }
        Loaded { run, version: version + i64::from(has_effect) }
    }
}
