//! `subtasks`.

use anyhow::Result;
use diesel::prelude::*;
use serde_json::Value;
use uuid::Uuid;

use crate::plan::SubtaskPlan;
use crate::run::{ChildRunId, Conversation, HostId, Run, Subtask, SubtaskNo, Time};
use crate::store::columns::{column, columns, id, ids, parsed, shown};
use crate::store::runs::json::Stored;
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
    question: Option<String>,
    dropped: bool,
    #[diesel(skip_update)]
    pushed: Option<Value>,
    #[diesel(skip_update)]
    title: Option<String>,
    #[diesel(skip_update)]
    prompt: String,
    #[diesel(skip_update)]
    role: String,
    #[diesel(skip_update)]
    first_agent: Option<String>,
    #[diesel(skip_update)]
    planned_after: Vec<String>,
}

impl SubtaskRow {
    pub fn new(run: &Run, version: i64, number: SubtaskNo, subtask: &Subtask) -> Self {
        let definition = &subtask.definition;
        Self {
            run_id: run.id.0,
            number: column(number),
            version,
            id: definition.id.to_string(),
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
            work: subtask.work.as_ref().map(Stored::to_json),
            draft: subtask.draft.as_ref().map(Stored::to_json),
            instructions: columns(&subtask.instructions),
            job: subtask.job.map(column),
            question: shown(&subtask.question),
            dropped: subtask.dropped,
            pushed: subtask.pushed.as_ref().map(Stored::to_json),
            title: shown(&definition.title),
            prompt: definition.prompt.to_string(),
            role: definition.role.to_string(),
            first_agent: shown(&definition.agent),
            planned_after: definition.depends_on.iter().map(ToString::to_string).collect(),
        }
    }

    /// What is left is read whatever has become of the JSON, its job's included.
    pub fn without_json(self) -> Self {
        Self { work: None, draft: None, job: None, pushed: None, ..self }
    }

    pub fn into_state(self) -> Result<Subtask> {
        let conversation = self.conversation_host.zip(self.conversation_used_at);
        let definition = SubtaskPlan {
            id: self.id.parse()?,
            title: self.title.map(Text::from),
            prompt: self.prompt.into(),
            depends_on: self.planned_after.iter().map(|id| id.parse()).collect::<Result<_, _>>()?,
            role: self.role.parse()?,
            agent: parsed(self.first_agent)?,
        };
        Ok(Subtask {
            definition: definition.into(),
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
            work: self.work.map(Stored::from_json).transpose()?,
            draft: self.draft.map(Stored::from_json).transpose()?,
            instructions: ids(self.instructions),
            job: self.job.map(id),
            question: self.question.map(Text::from),
            dropped: self.dropped,
            pushed: self.pushed.map(Stored::from_json).transpose()?,
        })
    }
}
