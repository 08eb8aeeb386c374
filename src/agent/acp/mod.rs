//! The Agent Client Protocol driver: one process per turn, which starts or resumes a conversation and is prompted once.

mod peer;
mod transcript;

use std::time::Duration;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::*;
use anyhow::{Context, Result};
use serde_json::Value;

use self::peer::{Inbox, Peer, RpcError};
use super::login::Logins;
use super::presets::{ModelChoice, PresetData};
use super::{Ending, RateLimit, Reply, Talk};
use crate::output::Excerpt;
use crate::run::{Cost, Failure, FailureReason};
use crate::sandbox::Stream;
use crate::text::Text;

/// How long an agent gets to honour a cancel, and then to save its conversation and exit.
const COURTESY: Duration = Duration::from_secs(4);

/// How far the exchange got.
enum Upshot {
    Answered(PromptResponse),
    NotPrompted,
    NotStarted(RpcError),
    NotResumed(String),
    PromptFailed(RpcError),
}

/// With no prompt it only opens a conversation.
pub(super) async fn ask(
    talk: &Talk<'_>,
    prompt: Option<&str>,
    resume: bool,
    listen: &mut (dyn FnMut(&[u8]) + Send),
) -> Result<Reply> {
    let (preset, mut place) = (talk.agent.preset.map(PresetData::of), talk.place.clone());
    let (words, mut logins) = match preset {
        Some(preset) => preset.equip(talk, &mut place)?,
        None => (talk.agent.acp.as_ref().context("it has no command")?.words(), Logins::default()),
    };
    let mut process = talk.sandbox.spawn(&words, &place, false).await?;
    let (peer, mut inbox) = Inbox::connect(process.stdin()?, talk.log, listen);

    let (mut upshot, mut complaints) = (None, Excerpt::new(0, 2_000));
    let exchange = async {
        let mut conversation = std::pin::pin!(converse(talk, preset, &peer, prompt, resume));
        upshot = match talk.stop.run_until_cancelled(&mut conversation).await {
            Some(upshot) => Some(upshot),
            None => {
                peer.cancel_prompt();
                tokio::time::timeout(COURTESY, conversation).await.ok()
            }
        };
        peer.hang_up();
        tokio::time::sleep(COURTESY).await;
    };
    let hear = |stream, bytes: &[u8]| match stream {
        Stream::Out => inbox.receive(bytes),
        Stream::Err => {
            complaints.push(bytes);
            talk.log.write(bytes);
        }
    };
    let keep_logins = async {
        loop {
            tokio::time::sleep(Duration::from_secs(2)).await;
            logins.carry_back();
        }
    };
    let exit = tokio::select! { exit = process.watch(talk.deadlines, exchange, hear) => exit?, () = keep_logins => unreachable!() };

    let (transcript, last_answer) = inbox.finish();
    // An agent may answer and exit in the same instant.
    let upshot = upshot.or(last_answer.map(|answer| answer.map_or_else(Upshot::PromptFailed, Upshot::Answered)));
    let mut usage = transcript.tokens;
    if let Some(Upshot::Answered(PromptResponse { usage: Some(tokens), .. })) = &upshot {
        usage = Default::default();
        usage += crate::run::Usage {
            input_tokens: Some(tokens.input_tokens),
            output_tokens: Some(tokens.output_tokens),
            cost: None,
        };
    }
    usage.cost = transcript.conversation_cost.map(|total| cost_of_turn(talk, total));

    let (summary, said) = (transcript.last_message(), complaints.text());
    let ending = match upshot {
        Some(Upshot::Answered(answer)) if answer.stop_reason == StopReason::EndTurn => {
            match transcript.reported_failure() {
                Some(error) => classify(talk, preset, None, &error, FailureReason::AgentError),
                None => Ending::Finished,
            }
        }
        _ if talk.stop.is_cancelled() => Ending::Stopped,
        Some(Upshot::NotPrompted) => Ending::Stopped,
        Some(Upshot::Answered(answer)) => {
            let reason = serde_json::json!(answer.stop_reason);
            Ending::Failed(Failure::new(
                FailureReason::AgentError,
                format!("it ended its turn with {reason}\n{summary}"),
            ))
        }
        Some(Upshot::NotResumed(cause)) => Ending::Unresumable(Text::from(cause).shortened(500)),
        Some(Upshot::NotStarted(error)) => {
            classify(talk, preset, Some(error.code), &error.describe(), FailureReason::SetupFailed)
        }
        Some(Upshot::PromptFailed(error)) => {
            classify(talk, preset, Some(error.code), &error.describe(), FailureReason::AgentError)
        }
        None => talk.ended_early(exit, &said),
    };
    Ok(Reply { ending, usage, suspected_limit: RateLimit::in_output(talk.agent, &summary), summary })
}

async fn converse(
    talk: &Talk<'_>,
    preset: Option<&PresetData>,
    peer: &Peer,
    prompt: Option<&str>,
    resume: bool,
) -> Upshot {
    // No file or terminal capability: the agent works in its sandbox, not through the worker.
    let notices = ClientSessionCapabilities::new().notices(NoticeCapabilities::new());
    let hello = InitializeRequest::new(ProtocolVersion::V1)
        .client_capabilities(ClientCapabilities::new().session(notices))
        .client_info(Implementation::new("reconvene", env!("CARGO_PKG_VERSION")));
    let capabilities = match peer.call::<InitializeResponse>("initialize", hello).await {
        Ok(answer) => answer.agent_capabilities,
        Err(error) => return Upshot::NotStarted(error),
    };
    let session = if resume {
        match reopen(talk, peer, &capabilities).await {
            Ok(session) => session,
            Err(cause) => return Upshot::NotResumed(cause),
        }
    } else {
        match open(talk, peer).await {
            Ok(session) => session,
            Err(error) => return Upshot::NotStarted(error),
        }
    };
    // An agent that refuses the mode asks for each permission instead, and gets it.
    if let Some(mode) = preset.and_then(|preset| preset.mode) {
        let _ = peer.call::<Value>("session/set_mode", SetSessionModeRequest::new(session.clone(), mode)).await;
    }
    if let Some(model) =
        talk.agent.model.as_deref().filter(|_| preset.is_none_or(|p| matches!(p.model, ModelChoice::ConfigOption)))
    {
        let choice = SetSessionConfigOptionRequest::new(session.clone(), "model", SessionConfigValueId::new(model));
        if let Err(error) = peer.call::<Value>("session/set_config_option", choice).await {
            return Upshot::NotStarted(RpcError {
                message: format!("it does not take the model {model}: {}", error.message),
                ..error
            });
        }
    }
    let Some(prompt) = prompt.filter(|_| !talk.stop.is_cancelled()) else { return Upshot::NotPrompted };
    peer.prompt(session, prompt).await.map_or_else(Upshot::PromptFailed, Upshot::Answered)
}

async fn open(talk: &Talk<'_>, peer: &Peer) -> Result<SessionId, RpcError> {
    let workspace = talk.sandbox.workspace_inside(&talk.place);
    let session = peer.call::<NewSessionResponse>("session/new", NewSessionRequest::new(workspace)).await?.session_id;
    let mut record = talk.session.record();
    (record.acp_session, record.workspace, record.cost_so_far) =
        (Some(session.to_string()), workspace.to_owned(), Cost(0));
    // Without the record the next turn starts a new conversation, which is no reason to fail this one.
    let _ = talk.session.save(record);
    Ok(session)
}

/// Agents differ in how they say that a conversation is unknown, so any error counts alike.
async fn reopen(talk: &Talk<'_>, peer: &Peer, capabilities: &AgentCapabilities) -> Result<SessionId, String> {
    let (record, workspace) = (talk.session.record(), talk.sandbox.workspace_inside(&talk.place));
    let session = SessionId::new(record.acp_session.ok_or("no conversation was started")?);
    // From another folder, some agents lose the conversation and others write into the old folder.
    if record.workspace != workspace {
        return Err("the conversation belongs to another folder".to_owned());
    }
    let reopened = if capabilities.session_capabilities.resume.is_some() {
        peer.call::<Value>("session/resume", ResumeSessionRequest::new(session.clone(), workspace)).await
    } else if capabilities.load_session {
        peer.call::<Value>("session/load", LoadSessionRequest::new(session.clone(), workspace)).await
    } else {
        return Err("the agent cannot resume a conversation".to_owned());
    };
    reopened.map(|_| session).map_err(|error| error.describe())
}

/// The total can start again from zero on a resume.
fn cost_of_turn(talk: &Talk, total: Cost) -> Cost {
    let mut record = talk.session.record();
    let before = std::mem::replace(&mut record.cost_so_far, total);
    let _ = talk.session.save(record);
    Cost(total.0.checked_sub(before.0).unwrap_or(total.0))
}

fn classify(
    talk: &Talk,
    preset: Option<&PresetData>,
    code: Option<i64>,
    error: &str,
    otherwise: FailureReason,
) -> Ending {
    const AUTH_REQUIRED: i64 = -32_000;
    let lower = error.to_lowercase();
    let signs = ["authentication", "unauthorized", "api key", "api_key", "api-key", "401 "];
    if code == Some(429) {
        Ending::RateLimited(RateLimit::new(error))
    } else if let Some(limit) = RateLimit::in_error(talk.agent, error) {
        Ending::RateLimited(limit)
    } else if matches!(code, Some(AUTH_REQUIRED | 401)) || signs.iter().any(|sign| lower.contains(sign)) {
        talk.setup_failed(&format!(
            "it is not signed in ({error}); {}",
            preset.map_or("sign it in", |preset| preset.sign_in)
        ))
    } else if otherwise == FailureReason::SetupFailed {
        talk.setup_failed(error)
    } else {
        Ending::Failed(Failure::new(otherwise, error))
    }
}
