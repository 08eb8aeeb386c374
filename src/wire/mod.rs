//! The messages that cross RabbitMQ and HTTP. A request is read by the same code whichever way it came.

mod pages;
mod request;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::pages::{
    BundleQuery, DiffQuery, EventPage, EventQuery, Limit, LogChunk, LogPage, LogQuery, Note, NoteList, NoteQuery,
    RoundQuery, RunPage, RunQuery, SignIn,
};
pub use self::request::{Action, Receipt, Request, RequestKey, RequestKind, Scope};
use crate::plan::AgentName;
use crate::run::view::DirectiveView;
use crate::run::{Answer, HostId, JobId, Lane, Refusal, RefusalKind, Run, RunId, Time};
use crate::support::text::Text;

/// What the sender of a request is told.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Reply {
    Applied {
        run_id: RunId,
        /// What a signal, a steer or a request for changes was stored as.
        directive: Option<DirectiveView>,
    },
    /// It is in Postgres, and a coordinator will apply it.
    Deferred {
        run_id: RunId,
    },
    Refused(Refusal),
}

impl Reply {
    pub fn applied(run: &Run, answer: Answer) -> Self {
        let directive = if let Answer::Directive(id) = answer { Some(run.directive_view(id)) } else { None };
        Self::Applied { run_id: run.id, directive }
    }
}

/// What lies in `reconvene.rejected`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rejection {
    pub error: RefusalKind,
    /// What to fix.
    pub reason: Text,
    /// The key that it was published with.
    pub routing_key: Text,
    pub rejected_at: Time,
    /// The same as `body`, ready to be copied, if that is a JSON object of up to 16 KiB.
    pub json: Option<serde_json::Map<String, serde_json::Value>>,
    /// The message as it came, read as UTF-8, less the passwords in its addresses. One that is over the size limit is cut.
    pub body: String,
}

/// What lies in a job queue. Only `run_id` and `job` are acted on, and only if Postgres agrees.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JobMessage {
    pub run_id: RunId,
    pub job: JobId,
    pub lane: Lane,
    /// The subtask or gate that it is for.
    pub subject: String,
    pub agent: Option<AgentName>,
    /// The host that has the conversation to continue.
    pub resume_on: Option<HostId>,
}

impl JobMessage {
    pub fn new(run: &Run, id: JobId) -> Self {
        let job = &run.jobs[id];
        Self {
            run_id: run.id,
            job: id,
            lane: job.spec.lane(),
            subject: job.spec.subject(run).to_owned(),
            agent: job.spec.agent(run).cloned(),
            resume_on: job.turn().and_then(|turn| turn.resume_on),
        }
    }
}
