//! `plans`: what was submitted, in the shape of a `run` message.

use anyhow::Result;
use diesel::prelude::*;
use serde_json::{Value, from_value};
use uuid::Uuid;

use crate::plan::Plan;
use crate::run::{Run, RunId, SenderKind};
use crate::store::columns::json;
use crate::store::tables::plans;

#[derive(Insertable, Queryable, Selectable)]
#[diesel(table_name = plans)]
pub(crate) struct PlanRow {
    run_id: Uuid,
    repo: String,
    plan: Value,
    submitter: String,
    submitter_kind: String,
}

impl PlanRow {
    pub fn new(run: &Run) -> Self {
        Self {
            run_id: run.id.0,
            repo: run.repo.as_str().to_owned(),
            plan: json(&run.plan()),
            submitter: run.submitter.name.to_string(),
            submitter_kind: run.submitter.kind.to_string(),
        }
    }

    /// With no rows yet.
    pub fn into_run(self) -> Result<Run> {
        let submission = Plan { subtasks: Vec::new(), ..from_value(self.plan)? };
        let submitter = self.submitter_kind.parse::<SenderKind>()?.named(self.submitter);
        Ok(Run::new(RunId(self.run_id), self.repo.parse()?, submission, submitter))
    }
}
