//! `subtasks`.

use anyhow::Result;
use diesel::prelude::*;
use serde_json::{Value, from_value};
use uuid::Uuid;

use crate::plan::{Role, SubtaskPlan};
use crate::run::{ChildRunId, Conversation, HostId, Run, Subtask, SubtaskNo, Time};
use crate::store::columns::{column, columns, id, ids, json, parsed, shown};
use crate::store::tables::subtasks;
use crate::support::text::Text;

#[derive(AsChangeset, Insertable, Queryable, Selectable)]
#[diesel(table_name = subtasks, treat_none_as_null = true, treat_none_as_default_value = false)]
#[diesel(primary_key(run_id, number))]
pub(crate) struct SubtaskRow {
    run_id: Uuid,
    pub number: i32,
    version: i64,
    #[diesel(skip_update)]
    id: String,
    status: String,
    depends_on: Vec<i32>,
    assigned_agent: Option<String>,
    locked_out_agents: Vec<String>,
    recovery_attempts: i32,
    turns: i32,
    failures_in_a_row: i32,
    last_failure: Option<String>,
    given_up: bool,
    child_run_id: Option<Uuid>,
    conversation_host: Option<Uuid>,
    conversation_used_at: Option<Time>,
    work: Option<Value>,
    draft: Option<Value>,
    instructions: Vec<i32>,
    job: Option<i32>,
}

impl SubtaskRow {
    pub fn new(run: &Run, version: i64, number: SubtaskNo, subtask: &Subtask) -> Self {
        Self {
            run_id: run.id.0,
            number: column(number),
            version,
            id: run.planned(number).id.to_string(),
            status: subtask.status.to_string(),
            depends_on: columns(&subtask.depends_on),
            assigned_agent: shown(&subtask.agent),
            locked_out_agents: subtask.locked_out.iter().map(ToString::to_string).collect(),
            recovery_attempts: subtask.recovery_attempts as i32,
            turns: subtask.turns as i32,
            failures_in_a_row: subtask.failures_in_a_row as i32,
            last_failure: shown(&subtask.last_failure),
            given_up: subtask.given_up,
            child_run_id: subtask.child_run.map(|child_run| child_run.0),
            conversation_host: subtask.conversation.map(|conversation| conversation.host.0),
            conversation_used_at: subtask.conversation.map(|conversation| conversation.last_used),
            work: subtask.work.as_ref().map(json),
            draft: subtask.draft.as_ref().map(json),
            instructions: columns(&subtask.instructions),
            job: subtask.job.map(column),
        }
    }

    /// As much of its definition as the row has.
    pub fn planned(&self) -> Result<SubtaskPlan> {
        let (id, prompt, role) = (self.id.parse()?, Text::default(), Role::default());
        Ok(SubtaskPlan { id, title: None, prompt, depends_on: Vec::new(), role, agent: None })
    }

    /// What is left is read whatever has become of the JSON, its job's included.
    pub fn without_json(self) -> Self {
        Self { work: None, draft: None, job: None, ..self }
    }

    pub fn into_state(self) -> Result<Subtask> {
        let conversation = self.conversation_host.zip(self.conversation_used_at);
        Ok(Subtask {
            status: self.status.parse()?,
            depends_on: ids(self.depends_on),
            agent: parsed(self.assigned_agent)?,
            locked_out: self.locked_out_agents.iter().map(|name| name.parse()).collect::<Result<_, _>>()?,
            recovery_attempts: self.recovery_attempts as u32,
            turns: self.turns as u32,
            failures_in_a_row: self.failures_in_a_row as u32,
            last_failure: self.last_failure.map(Text::from),
            given_up: self.given_up,
            child_run: self.child_run_id.map(ChildRunId),
            conversation: conversation.map(|(host, last_used)| Conversation { host: HostId(host), last_used }),
            work: self.work.map(from_value).transpose()?,
            draft: self.draft.map(from_value).transpose()?,
            instructions: ids(self.instructions),
            job: self.job.map(id),
        })
    }
}
