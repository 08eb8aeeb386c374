//! Committing one step, together with whatever must be stored with it or not at all.

use std::sync::Arc;

use anyhow::Result;
use diesel::prelude::*;
use diesel_async::{AsyncConnection, AsyncPgConnection, RunQueryDsl};

use super::changes::{Changes, Locked, write_if_unchanged};
use super::rows::{HeadRow, json};
use super::tables::{packs, plans, runs};
use super::{Baggage, Patience, Rebuff, Store, jobs, notes, requests};
use crate::plan::Agent;
use crate::run::*;
use crate::wire::Reply;

/// A larger step would keep the others in its group waiting.
const GROUPED_BYTES: usize = 64 << 10;

pub(super) enum Abort {
    Overtaken,
    Rebuffed(Rebuff),
    Failed(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Abort {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

pub(super) struct Commit<'a> {
    pub run: &'a Run,
    pub before: &'a Head,
    /// Of the run before the step. 0 for a new run.
    pub version: i64,
    pub stepped: &'a Stepped,
    pub input: &'a Input,
    pub baggage: &'a Baggage,
}

/// What a step stores or checks beside the run's own rows.
enum Extra<'a> {
    Receipt(&'a requests::Receipt),
    RoomFor(&'a Agent),
    Pause(JobId, &'a Pause),
    Pack,
    Notes,
}

impl Commit<'_> {
    pub async fn write(&self, store: &Store, may_share: bool) -> Result<(), Abort> {
        let changes = Arc::new(Changes::new(self.run, self.before, self.version, &self.stepped.events));
        let (extras, bytes) = (self.extras(), changes.bytes());
        let is_one_statement = extras.is_empty() && self.version > 0;
        if is_one_statement && may_share && bytes <= GROUPED_BYTES {
            return if store.write_in_group(&changes).await { Ok(()) } else { Err(Abort::Overtaken) };
        }
        let mut connection = store.connection_with(Patience::to_write(bytes + self.baggage.pack.len())).await?;
        if is_one_statement {
            return self.write_alone(&mut connection, &changes, &[]).await;
        }
        (*connection).transaction(async |connection| self.write_alone(connection, &changes, &extras).await).await
    }

    async fn write_alone(
        &self,
        connection: &mut AsyncPgConnection,
        changes: &Changes,
        extras: &[Extra<'_>],
    ) -> Result<(), Abort> {
        if self.version == 0 {
            self.insert_run(connection).await?;
        }
        if write_if_unchanged(connection, &[changes], Locked::Wait).await?.is_empty() {
            return Err(Abort::Overtaken);
        }
        for extra in extras {
            self.write_extra(connection, extra).await?;
        }
        Ok(())
    }

    fn extras(&self) -> Vec<Extra<'_>> {
        let Self { run, stepped, input, baggage, .. } = *self;
        let mut extras = Vec::from_iter(baggage.receipt.as_ref().map(Extra::Receipt));
        if let Answer::Claimed(attempt) = stepped.answer {
            let agent = run.jobs[attempt.job].spec.agent(run).and_then(|name| run.config.agent(name));
            extras.extend(agent.filter(|agent| agent.max_parallel.is_some()).map(Extra::RoomFor));
        }
        if let Input::Finish { attempt, outcome: Outcome::RateLimited { pause, .. }, .. } = input {
            extras.push(Extra::Pause(attempt.job, pause));
        }
        extras.extend((!baggage.pack.is_empty()).then_some(Extra::Pack));
        extras.extend((!baggage.notes.is_empty()).then_some(Extra::Notes));
        extras
    }

    async fn write_extra(&self, connection: &mut AsyncPgConnection, extra: &Extra<'_>) -> Result<(), Abort> {
        let Self { run, version, stepped, baggage, .. } = *self;
        match *extra {
            Extra::Receipt(receipt) => {
                let is_first = requests::record(connection, receipt, &Reply::applied(run, stepped.answer)).await?;
                is_first.then_some(()).ok_or(Abort::Rebuffed(Rebuff::Repeated))?;
            }
            Extra::RoomFor(agent) => {
                jobs::agent_has_room(connection, agent)
                    .await?
                    .then_some(())
                    .ok_or(Abort::Rebuffed(Rebuff::AgentBusy))?;
            }
            Extra::Pause(job, pause) => jobs::pause_agent(connection, run, job, pause).await?,
            Extra::Pack => {
                let row = (packs::run_id.eq(run.id.0), packs::version.eq(version + 1), packs::data.eq(&baggage.pack));
                diesel::insert_into(packs::table).values(row).execute(connection).await?;
            }
            Extra::Notes => notes::insert(connection, run, &baggage.notes).await?,
        }
        Ok(())
    }

    /// As it was before its first step. If the id is taken, a rival or an earlier copy of the message got there first.
    async fn insert_run(&self, connection: &mut AsyncPgConnection) -> Result<(), Abort> {
        let Run { id, repo, plan, .. } = self.run;
        let about = (
            runs::id.eq(id.0),
            runs::goal.eq(plan.goal.shortened(2_000).to_string()),
            runs::repo.eq(repo.to_string()),
            runs::labels.eq(json(&plan.labels)),
        );
        let insert = diesel::insert_into(runs::table).values((about, HeadRow::new(self.before, 0)));
        if insert.on_conflict_do_nothing().execute(connection).await? == 0 {
            return Err(Abort::Rebuffed(Rebuff::Repeated));
        }
        let frozen = (plans::run_id.eq(id.0), plans::repo.eq(repo.as_str()), plans::plan.eq(json(plan)));
        diesel::insert_into(plans::table).values(frozen).execute(connection).await?;
        Ok(())
    }
}
