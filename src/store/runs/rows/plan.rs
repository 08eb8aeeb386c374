//! `plans`: what was submitted, in the shape of a `run` message.

use anyhow::Result;
use diesel::prelude::*;
use serde_json::{Value, from_value};
use uuid::Uuid;

use crate::run::{Run, RunId, Sender};
use crate::store::columns::{json, parsed};
use crate::store::tables::plans;

#[derive(Insertable, Queryable, Selectable)]
#[diesel(table_name = plans, treat_none_as_default_value = false)]
pub(crate) struct PlanRow {
    run_id: Uuid,
    repo: String,
    plan: Value,
    submitter: Option<String>,
    submitter_kind: Option<String>,
}

impl PlanRow {
    pub fn new(run: &Run) -> Self {
        Self {
            run_id: run.id.0,
            repo: run.repo.as_str().to_owned(),
            plan: json(&run.plan),
            submitter: run.submitter.as_ref().map(|sender| sender.name.to_string()),
            submitter_kind: run.submitter.as_ref().map(|sender| sender.kind.to_string()),
        }
    }

    pub fn into_run(self) -> Result<Run> {
        let mut run = Run::blank(RunId(self.run_id), self.repo.parse()?, from_value(self.plan)?);
        let submitter = parsed(self.submitter_kind)?.zip(self.submitter);
        run.submitter = submitter.map(|(kind, name)| Sender { kind, name: name.into() });
        Ok(run)
    }
}
