//! The messages that cross RabbitMQ and HTTP. A request is read by the same code whichever way it came.

mod pages;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

pub use self::pages::*;
use crate::keyword::keywords;
use crate::limits;
use crate::plan::{self, AgentName, Format, Plan, RepoAddress, RequestId};
use crate::run::view::DirectiveView;
use crate::run::*;
use crate::text::Text;

keywords! {
    /// A request's routing key on the exchange `reconvene`.
    pub enum RequestKind {
        Run = "run",
        Signal = "signal",
        Steer = "steer",
        Review = "review",
    }
}

keywords! {
    /// Each scope includes those before it.
    pub enum Scope {
        Read = "read",
        Submit = "submit",
        Review = "review",
    }
}

impl RequestKind {
    pub fn scope(self) -> Scope {
        match self {
            Self::Run | Self::Signal => Scope::Submit,
            Self::Steer | Self::Review => Scope::Review,
        }
    }
}

/// A request that has passed every check that needs no stored run.
#[derive(Clone, Debug)]
pub struct Request {
    pub kind: RequestKind,
    pub run_id: RunId,
    pub id: Option<RequestId>,
    pub action: Action,
}

#[derive(Clone, Debug)]
pub enum Action {
    Submit { repo: RepoAddress, plan: Box<Plan> },
    Apply(Box<Input>),
}

impl Request {
    /// `known_run` is the run that an HTTP path names. A new run that brings no id gets a random one.
    pub fn read(kind: RequestKind, body: &[u8], known_run: Option<RunId>, sender: &Text) -> Result<Self, Refusal> {
        if body.len() > limits::MESSAGE_BYTES {
            return Err(RefusalKind::TooLarge.because(format!("{} bytes is over the limit of 4 MiB", body.len())));
        }
        let sender = sender.clone();
        let (named_run, id, input) = match kind {
            RequestKind::Run => return Self::read_run(body, known_run),
            RequestKind::Signal => {
                let signal: Signal = plan::parse(body, Format::Json)?;
                signal.validate()?;
                (signal.run_id, signal.id.clone(), Input::Signal { signal, sender })
            }
            RequestKind::Steer => {
                let steer: Steer = plan::parse(body, Format::Json)?;
                steer.validate()?;
                (steer.run_id, steer.id.clone(), Input::Steer { steer, sender })
            }
            RequestKind::Review => {
                let review: Review = plan::parse(body, Format::Json)?;
                review.validate()?;
                (review.run_id, review.id.clone(), Input::Review { review, sender })
            }
        };
        let run_id = match (known_run, named_run) {
            (Some(path), Some(named)) if path != named => Err("run_id: it differs from the run in the path"),
            _ => known_run.or(named_run).ok_or("run_id: it is missing; give the run's whole id"),
        };
        let run_id = run_id.map_err(|problem| RefusalKind::Invalid.because(problem))?;
        Ok(Self { kind, run_id, id, action: Action::Apply(Box::new(input)) })
    }

    fn read_run(body: &[u8], known_run: Option<RunId>) -> Result<Self, Refusal> {
        let mut plan = plan::parse::<Plan>(body, Format::Json)?.with_default_subtask();
        let kind = if plan.subtasks.len() > limits::SUBTASKS { RefusalKind::TooLarge } else { RefusalKind::Invalid };
        plan.validate_alone().map_err(|invalid| kind.because(invalid.to_string()))?;
        let missing = || RefusalKind::Invalid.because("repo: it is missing; give an absolute path or a git URL");
        let repo = plan.repo.take().ok_or_else(missing)?;
        let run_id = plan.run_id.take().map(RunId).or(known_run).unwrap_or_else(|| RunId(Uuid::new_v4()));
        Ok(Self {
            kind: RequestKind::Run,
            run_id,
            id: plan.id.take(),
            action: Action::Submit { repo, plan: Box::new(plan) },
        })
    }

    /// An id counts within its kind and its run, so a sender cannot use up the ids of another kind.
    pub fn key_for(&self, id: &[u8]) -> RequestKey {
        let run = if self.kind == RequestKind::Run { Uuid::nil() } else { self.run_id.0 };
        let digest = Sha256::new().chain_update(self.kind.as_str()).chain_update(run).chain_update(id).finalize();
        RequestKey(hex::encode(&digest[..16]))
    }
}

/// Names one request, however often it arrives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RequestKey(pub String);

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

impl RunStatus {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::InProgress | Self::AwaitingReview)
    }
}

impl What {
    /// No event follows one of these.
    pub fn ends_the_run(&self) -> bool {
        matches!(self, Self::RunCompleted { .. } | Self::Declined { .. } | Self::Stopped { .. })
    }
}
