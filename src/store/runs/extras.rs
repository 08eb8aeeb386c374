//! What a step stores or checks in further statements of its transaction.

use diesel::prelude::*;
use diesel_async::{AsyncPgConnection, RunQueryDsl};

use super::commit::{Abort, Commit};
use crate::plan::Agent;
use crate::run::*;
use crate::store::queries::notes;
use crate::store::queue::holds;
use crate::store::tables::packs;
use crate::store::{Baggage, Hold, Rebuff};
use crate::text::Text;

pub(crate) enum Extra<'a> {
    RoomFor(&'a Agent),
    Pause(JobId, &'a Pause),
    Pack(&'a [u8]),
    Notes(&'a [Text]),
}

impl<'a> Extra<'a> {
    pub fn for_input(run: &'a Run, input: &'a Input) -> Option<Self> {
        match input {
            Input::Claim { job } => run.jobs.get(*job)?.spec.limited_agent(run).map(Self::RoomFor),
            Input::Finish { attempt, outcome: Outcome::RateLimited { pause, .. }, .. } => {
                Some(Self::Pause(attempt.job, pause))
            }
            _ => None,
        }
    }

    pub fn for_baggage(Baggage { pack, notes, .. }: &'a Baggage) -> Vec<Self> {
        let pack = (!pack.is_empty()).then_some(Self::Pack(pack));
        pack.into_iter().chain((!notes.is_empty()).then_some(Self::Notes(notes))).collect()
    }

    pub async fn write(self, connection: &mut AsyncPgConnection, commit: &Commit) -> Result<(), Abort> {
        let Commit { run, version, .. } = commit;
        match self {
            Self::RoomFor(agent) => {
                if !holds::agent_has_room(connection, agent).await? {
                    return Err(Abort::Rebuffed(Rebuff::Held(Hold::AgentBusy)));
                }
            }
            Self::Pause(job, pause) => holds::pause_agent(connection, run, job, pause).await?,
            Self::Pack(pack) => {
                let row = (packs::run_id.eq(run.id.0), packs::version.eq(version + 1), packs::data.eq(pack));
                diesel::insert_into(packs::table).values(row).execute(connection).await?;
            }
            Self::Notes(notes) => notes::insert(connection, run, notes).await?,
        }
        Ok(())
    }
}
