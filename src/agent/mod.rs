//! Talking to agents: one driver for plain commands, one for the Agent Client Protocol, and what is said to them.

mod acp;
mod command;
mod hosts;
mod output;
pub mod planner;
mod presets;
pub mod prompt;
mod session;

use std::time::Duration;

use anyhow::{Result, bail};
use jiff::ZonedDateTime;
use tokio_util::sync::CancellationToken;

pub use self::output::complaint::Complaint;
pub use self::output::marks::{MarkReader, Marks};
use self::output::rate_limit::LONGEST_PAUSE;
pub use self::output::rate_limit::RateLimit;
pub use self::output::reply::AuthorsReply;
pub use self::output::retry_time::stated_wait;
pub use self::output::verdict::Scale;
pub use self::presets::opencode;
pub use self::presets::table::PresetData;
use self::presets::table::SignedOut;
pub use self::session::Session;
use crate::plan::{Agent, AgentName};
use crate::run::{Failure, FailureReason, Job, Outcome, Usage};
use crate::sandbox::{COMPLAINT, Deadlines, Exit, Mount, Place, Sandbox};
use crate::support::output::Log;
use crate::support::text::Text;

/// How much is kept of the end of an agent's last message. A question's mark must lie within it.
const LAST_MESSAGE_BYTES: usize = 16_000;

/// One agent, ready to be asked something in one workspace.
pub struct AgentCall<'a> {
    pub agent: &'a Agent,
    pub sandbox: &'a Sandbox,
    pub place: Place,
    pub session: &'a Session,
    pub deadlines: Deadlines,
    pub log: &'a Log,
    pub stop: &'a CancellationToken,
}

#[derive(Debug)]
pub struct Reply {
    pub ending: Ending,
    pub usage: Usage,
    /// The agent's last message.
    pub summary: Text,
    /// What its last words would mean, if it turns out to have got nothing done.
    pub suspected_limit: Option<RateLimit>,
}

#[derive(Debug)]
pub enum Ending {
    Finished,
    Stopped,
    RateLimited(RateLimit),
    Unresumable(Text),
    Failed(Failure),
}

/// What `doctor` learns of an ACP agent.
pub struct Probe {
    pub opened: Result<()>,
    /// What need not stop it from working, with the cure.
    pub advice: Vec<String>,
}

impl Ending {
    /// An agent that finished with nothing to show but a usage-limit message has not finished.
    pub fn unless_limited(self, suspected: Option<RateLimit>) -> Self {
        match (self, suspected) {
            (Self::Finished, Some(limit)) => Self::RateLimited(limit),
            (ending, _) => ending,
        }
    }

    /// The result of a job that keeps no files, when its agent gave no answer.
    pub fn without_work(self, job: &Job, agent: &AgentName) -> Outcome {
        match self {
            Self::Stopped => Outcome::HandedBack { draft: None },
            Self::RateLimited(limit) => Outcome::RateLimited { pause: limit.pause(job, agent), draft: None },
            Self::Failed(failure) => Outcome::Failed { failure },
            Self::Finished | Self::Unresumable(_) => {
                Outcome::Failed { failure: Failure::new(FailureReason::AgentError, "it gave no answer") }
            }
        }
    }
}

impl From<Ending> for Reply {
    fn from(ending: Ending) -> Self {
        Self { ending, usage: Usage::default(), summary: Text::default(), suspected_limit: None }
    }
}

impl<'a> AgentCall<'a> {
    pub fn new(
        agent: &'a Agent,
        sandbox: &'a Sandbox,
        mut place: Place,
        session: &'a Session,
        log: &'a Log,
        stop: &'a CancellationToken,
    ) -> Self {
        let folder = sandbox.share(&mut place, Mount::writable(session.own_folder(), "/reconvene/session"));
        place.set("RECONVENE_AGENT", agent.name.as_str());
        place.set("RECONVENE_SESSION", session.id().to_string());
        place.set("RECONVENE_SESSION_DIR", folder);
        place.plan_env.extend(agent.env.clone());
        place.hosts.operators.extend(hosts::in_variables(sandbox.environment()));
        let deadlines = Deadlines { total: agent.timeout(), idle: agent.idle_timeout() };
        Self { agent, sandbox, place, session, deadlines, log, stop }
    }

    /// Runs the agent once. `listen` gets what it says, as it says it.
    pub async fn ask(&self, prompt: &str, resume: bool, listen: &mut (dyn FnMut(&[u8]) + Send)) -> Reply {
        let asked: Result<Reply> = match &self.agent.command {
            Some(command) => command::ask(self, &command.words(), prompt, listen).await,
            None => acp::ask(self, Some(prompt), resume, listen).await.map(|(reply, _)| reply),
        };
        // The drivers fail only before the agent has started.
        let reply = asked.unwrap_or_else(|error| self.setup_failed(&format!("{error:#}")).into());
        self.with_refusals(reply)
    }

    /// An agent that fails for want of a host would do so again, and so would any other in its place.
    fn with_refusals(&self, mut reply: Reply) -> Reply {
        let tried = self.place.traffic.take();
        if let Ending::RateLimited(RateLimit { is_outage: true, message, .. }) = &reply.ending
            && !tried.refused.is_empty()
            && !tried.has_reached_any
        {
            reply.ending = Ending::Failed(Failure::new(FailureReason::AgentError, message.clone()));
        }
        if let Ending::Failed(failure) = &mut reply.ending
            && !tried.refused.is_empty()
        {
            // It may have reached a catalogue of models, and not the model.
            let is_speechless = self.agent.command.is_none() && reply.summary.is_blank();
            let is_the_cause =
                (!tried.has_reached_any || is_speechless) && failure.reason != FailureReason::LimitExceeded;
            let reason = if is_the_cause { FailureReason::SetupFailed } else { failure.reason };
            *failure = Failure::new(reason, tried.explain(&failure.evidence.error));
        }
        reply
    }

    /// Has an ACP agent open a conversation, and asks it nothing.
    pub async fn probe(mut self) -> Probe {
        self.deadlines = Deadlines::within(Duration::from_secs(60));
        let (opened, version) = match acp::ask(&self, None, false, &mut |_| {}).await {
            Ok((reply, version)) => (self.require_opened(reply), version),
            Err(error) => (Err(error), None),
        };
        let preset = self.agent.preset.map(PresetData::of);
        Probe { opened, advice: preset.map(|preset| preset.advice(&self, version)).unwrap_or_default() }
    }

    fn require_opened(&self, reply: Reply) -> Result<()> {
        if let Ending::Failed(failure) = self.with_refusals(reply).ending {
            bail!("{}", failure.evidence.error);
        }
        // Unconfined, it may find a login in the system's keyring.
        let preset = self.agent.preset.map(PresetData::of).filter(|_| self.sandbox.confines());
        preset
            .filter(|preset| preset.signed_out == SignedOut::RefusesPrompt)
            .map_or(Ok(()), |it| it.require_login(self))
    }

    fn setup_failed(&self, cause: &str) -> Ending {
        let error = format!("the agent `{}` cannot run: {cause}", self.agent.name);
        Ending::Failed(Failure::new(FailureReason::SetupFailed, error))
    }

    /// `wait` is the time that came with the complaint, other than in its own words.
    fn not_its_fault(&self, complaint: Complaint, said: &str, wait: Option<Duration>) -> Ending {
        let (limit, headline) = (RateLimit::new(said), Text::from(said).headline(300));
        let retry_after = wait.or(limit.retry_after);
        match complaint {
            Complaint::SignedOut => {
                let own = "give it its key with the worker's --pass-env, or its folder with --writable";
                let cure = self.agent.preset.map_or(own, |preset| PresetData::of(preset).sign_in);
                self.setup_failed(&format!("it is not signed in ({headline}); {cure}"))
            }
            Complaint::NoCredit if retry_after.is_none_or(|wait| wait > LONGEST_PAUSE) => self.setup_failed(&format!(
                "it is out of credit ({headline}); add credit or raise the spending limit at its provider"
            )),
            Complaint::Limit | Complaint::Outage | Complaint::NoCredit => {
                Ending::RateLimited(RateLimit { retry_after, is_outage: complaint == Complaint::Outage, ..limit })
            }
        }
    }

    /// What it means that the process ended this way before its work was done. `said` is the end of its output.
    fn ended_early(&self, exit: Exit, said: &Text) -> Ending {
        let failed = |reason, what: String| Ending::Failed(Failure::new(reason, format!("{what}\n{said}").trim_end()));
        let shown = humantime::format_duration;
        match exit {
            Exit::Stopped => Ending::Stopped,
            Exit::TimedOut => {
                failed(FailureReason::Timeout, format!("it did not finish within {}", shown(self.deadlines.total)))
            }
            Exit::FellSilent => {
                failed(FailureReason::IdleTimeout, format!("it was silent for {}", shown(self.deadlines.idle)))
            }
            Exit::MetLimit(limit) => failed(FailureReason::LimitExceeded, format!("it {limit}")),
            Exit::Status(status) if matches!(status, 126 | 127) || (status == 1 && said.starts_with(COMPLAINT)) => {
                let cure = "Install it where the worker's PATH has it, and retry. A script in the repository must be \
                    committed, executable and saved with LF line endings before the run starts.";
                self.setup_failed(&format!("{said}\n{cure}"))
            }
            Exit::Status(status) => match Complaint::in_output(self.agent, said) {
                Some((complaint, line)) => {
                    self.not_its_fault(complaint, line, stated_wait(said, &ZonedDateTime::now()))
                }
                None => failed(FailureReason::ExitStatus, format!("it exited with status {status}")),
            },
        }
    }
}
