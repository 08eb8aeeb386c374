//! A request: how it is read, and what makes another one a repeat of it.

use serde::Serialize;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::plan::{self, Format, Plan, RepoAddress, RequestId};
use crate::run::{Input, Refusal, RefusalKind, Review, RunId, Sender, Signal, Steer};
use crate::support::keyword::keywords;
use crate::support::limits;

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
    pub sender: Sender,
    /// What its id counts within, beside its kind and its sender: for a submission, the repository and any `run_id`.
    subject: String,
    /// Of all that it says, however that was written.
    contents: RequestKey,
}

#[derive(Clone, Debug)]
pub enum Action {
    Submit { repo: RepoAddress, plan: Box<Plan> },
    Apply(Box<Input>),
}

impl Request {
    /// `known_run` is the run that an HTTP path names. A new run that brings no id gets a random one.
    pub fn read(kind: RequestKind, body: &[u8], known_run: Option<RunId>, sender: &Sender) -> Result<Self, Refusal> {
        if body.len() > limits::MESSAGE_BYTES {
            return Err(RefusalKind::TooLarge.because(format!("{} bytes is over the limit of 4 MiB", body.len())));
        }
        let (named_run, id, contents, input) = match kind {
            RequestKind::Run => return Self::read_run(body, known_run, sender),
            RequestKind::Signal => {
                let mut signal: Signal = plan::parse(body, Format::Json)?;
                signal.validate()?;
                (
                    signal.run_id.take(),
                    signal.id.take(),
                    RequestKey::of_json(&signal),
                    Input::Signal { signal, sender: sender.clone() },
                )
            }
            RequestKind::Steer => {
                let mut steer: Steer = plan::parse(body, Format::Json)?;
                steer.validate()?;
                (
                    steer.run_id.take(),
                    steer.id.take(),
                    RequestKey::of_json(&steer),
                    Input::Steer { steer, sender: sender.clone() },
                )
            }
            RequestKind::Review => {
                let mut review: Review = plan::parse(body, Format::Json)?;
                let (run, id, contents) = (review.run_id.take(), review.id.take(), RequestKey::of_json(&review));
                (run, id, contents, Input::Review { review: review.try_into()?, sender: sender.clone() })
            }
        };
        let run_id = match (known_run, named_run) {
            (Some(path), Some(named)) if path != named => Err("run_id: it differs from the run in the path"),
            _ => known_run.or(named_run).ok_or("run_id: it is missing; give the run's whole id"),
        };
        let run_id = run_id.map_err(|problem| RefusalKind::Invalid.because(problem))?;
        let action = Action::Apply(Box::new(input));
        Ok(Self { kind, run_id, id, action, sender: sender.clone(), subject: String::new(), contents })
    }

    fn read_run(body: &[u8], known_run: Option<RunId>, sender: &Sender) -> Result<Self, Refusal> {
        let mut plan = plan::parse::<Plan>(body, Format::Json)?.with_default_subtask();
        let kind = if plan.subtasks.len() > limits::SUBTASKS { RefusalKind::TooLarge } else { RefusalKind::Invalid };
        plan.validate_alone().map_err(|invalid| kind.because(invalid.to_string()))?;
        let missing = || RefusalKind::Invalid.because("repo: it is missing; give an absolute path or a git URL");
        let repo = plan.repo.take().ok_or_else(missing)?;
        let named_run = plan.run_id.take().map(RunId);
        Ok(Self {
            kind: RequestKind::Run,
            run_id: named_run.or(known_run).unwrap_or_else(|| RunId(Uuid::new_v4())),
            id: plan.id.take(),
            sender: sender.clone(),
            subject: named_run.map_or_else(|| repo.id().to_string(), |run| format!("{}\n{run}", repo.id())),
            contents: RequestKey::of_json(&plan),
            action: Action::Submit { repo, plan: Box::new(plan) },
        })
    }

    /// An id is its sender's own, and counts within one kind of request and one run or repository.
    pub fn receipt(&self, id: &[u8]) -> Receipt {
        let run = if self.kind == RequestKind::Run { Uuid::nil() } else { self.run_id.0 };
        let RequestKey(id) = RequestKey::of([self.kind.as_str().as_bytes(), run.as_bytes(), id].concat());
        let Self { sender, subject, contents: RequestKey(contents), .. } = self;
        Receipt {
            key: RequestKey::of(format!("{id}\n{}\n{subject}", sender.name)),
            fingerprint: Some(RequestKey::of(format!("{id}\n{contents}\n{subject}"))),
            kind: self.kind,
            run_id: self.run_id,
            sender: sender.clone(),
            once: true,
        }
    }
}

/// What is kept of a request, so that a repeat has no second effect.
#[derive(Clone, Debug)]
pub struct Receipt {
    pub key: RequestKey,
    /// Of its id and its contents. One system may have one name as a token and another on the broker, so a request
    /// that comes whole by the other transport is a repeat too.
    pub fingerprint: Option<RequestKey>,
    pub kind: RequestKind,
    pub run_id: RunId,
    pub sender: Sender,
    /// False for a first delivery of a message with no id: an earlier one with the same body was another request.
    pub once: bool,
}

/// Names one request, however often it arrives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RequestKey(pub String);

impl RequestKey {
    fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(hex::encode(&Sha256::digest(bytes)[..16]))
    }

    fn of_json(contents: &impl Serialize) -> Self {
        Self::of(serde_json::to_vec(contents).expect("requests have only string keys"))
    }
}
