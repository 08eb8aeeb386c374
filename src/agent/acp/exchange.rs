//! The calls of one turn, in order: greet, open or reopen a conversation, choose the mode and the model, prompt.

use std::time::Duration;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    AgentCapabilities, ClientCapabilities, ClientSessionCapabilities, Implementation, InitializeRequest,
    InitializeResponse, LoadSessionRequest, NewSessionRequest, NewSessionResponse, NoticeCapabilities, Result,
    ResumeSessionRequest, SessionConfigValueId, SessionId, SetSessionConfigOptionRequest, SetSessionModeRequest,
};
use serde_json::Value;

use super::answer::PromptAnswer;
use super::error::RpcError;
use super::peer::Peer;
use crate::agent::AgentCall;
use crate::agent::presets::table::PresetData;
use crate::run::Cost;

/// An agent that waits for a sign-in in a browser may print all the while, so the idle timeout would not end it.
const OPENING: Duration = Duration::from_secs(180);

/// How far the exchange got.
pub(super) enum Upshot {
    Answered(PromptAnswer),
    NotPrompted,
    NotStarted(RpcError),
    NotResumed(String),
    PromptFailed(RpcError),
}

pub(super) async fn converse(
    call: &AgentCall<'_>,
    peer: &Peer,
    model: Option<&str>,
    prompt: Option<&str>,
    resume: bool,
) -> Upshot {
    let session = match tokio::time::timeout(OPENING, prepare(call, peer, model, resume)).await {
        Ok(Ok(session)) => session,
        Ok(Err(upshot)) => return upshot,
        Err(_) if resume => return Upshot::NotResumed("the agent did not reopen it within 3 minutes".into()),
        Err(_) => return Upshot::NotStarted(RpcError::new("it opened no conversation within 3 minutes")),
    };
    let Some(prompt) = prompt.filter(|_| !call.stop.is_cancelled()) else { return Upshot::NotPrompted };
    peer.prompt(session, prompt).await.map_or_else(Upshot::PromptFailed, Upshot::Answered)
}

async fn prepare(call: &AgentCall<'_>, peer: &Peer, model: Option<&str>, resume: bool) -> Result<SessionId, Upshot> {
    // No file or terminal capability: the agent works in its sandbox, not through the worker.
    let notices = ClientSessionCapabilities::new().notices(NoticeCapabilities::new());
    let hello = InitializeRequest::new(ProtocolVersion::V1)
        .client_capabilities(ClientCapabilities::new().session(notices))
        .client_info(Implementation::new("reconvene", env!("CARGO_PKG_VERSION")));
    let greeting: InitializeResponse = peer.call("initialize", hello).await.map_err(Upshot::NotStarted)?;
    peer.note_version(greeting.agent_info.as_ref().and_then(|info| info.version.parse().ok()));
    if greeting.protocol_version != ProtocolVersion::V1 {
        let version = greeting.protocol_version;
        return Err(Upshot::NotStarted(RpcError::new(format!(
            "it speaks version {version} of ACP, and not version 1"
        ))));
    }
    let session = if resume {
        reopen(call, peer, &greeting.agent_capabilities).await.map_err(Upshot::NotResumed)?
    } else {
        open(call, peer).await.map_err(Upshot::NotStarted)?
    };
    let preset = call.agent.preset.map(PresetData::of);
    // An agent that refuses the mode asks for each permission instead, and gets it.
    if let Some(mode) = preset.and_then(|preset| preset.mode) {
        let _ = peer.call::<Value>("session/set_mode", SetSessionModeRequest::new(session.clone(), mode)).await;
    }
    if let Some(model) = model {
        let choice = SetSessionConfigOptionRequest::new(session.clone(), "model", SessionConfigValueId::new(model));
        peer.call::<Value>("session/set_config_option", choice).await.map_err(|error| {
            let cure = "check its spelling, and that the agent has a login for its provider";
            let message = format!("it does not take the model {model} ({}); {cure}", error.message);
            Upshot::NotStarted(RpcError { message, ..error })
        })?;
    }
    Ok(session)
}

async fn open(call: &AgentCall<'_>, peer: &Peer) -> Result<SessionId, RpcError> {
    let workspace = call.sandbox.workspace_inside(&call.place);
    let session = peer.call::<NewSessionResponse>("session/new", NewSessionRequest::new(workspace)).await?.session_id;
    let mut record = call.session.record();
    (record.acp_session, record.workspace, record.cost_so_far) =
        (Some(session.to_string()), workspace.to_owned(), Cost(0));
    // Without the record the next turn starts a new conversation, which is no reason to fail this one.
    let _ = call.session.save(record);
    Ok(session)
}

/// Agents differ in how they say that a conversation is unknown, so any error counts alike.
async fn reopen(call: &AgentCall<'_>, peer: &Peer, capabilities: &AgentCapabilities) -> Result<SessionId, String> {
    let (record, workspace) = (call.session.record(), call.sandbox.workspace_inside(&call.place));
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
