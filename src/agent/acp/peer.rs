//! JSON-RPC with an agent, a line at a time. Whatever is not JSON-RPC goes to the log and is otherwise ignored.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use agent_client_protocol_schema::v1::{
    CancelNotification, Error, PermissionOption, PermissionOptionKind, PromptRequest, RequestPermissionOutcome,
    RequestPermissionResponse, Result, SelectedPermissionOutcome, SessionId, SessionNotification,
};
use semver::Version;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, from_value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::answer::PromptAnswer;
use super::error::RpcError;
use super::retry::{Retries, Retry};
use super::transcript::Transcript;
use crate::support::output::Log;

const LONGEST_LINE: usize = 16 << 20;

type Answer = Result<Value, RpcError>;

#[derive(Default)]
struct Shared {
    /// None once standard input is closed.
    outgoing: Option<mpsc::Sender<String>>,
    calls: u64,
    /// There is only ever one call under way.
    awaited: Option<oneshot::Sender<Answer>>,
    /// Set from the moment that the prompt is sent.
    prompted: Option<SessionId>,
    is_cancelled: bool,
    /// As the agent gave it in its greeting.
    version: Option<Version>,
}

/// The asking side.
#[derive(Clone)]
pub(super) struct Peer(Arc<Mutex<Shared>>);

/// The listening side, which is fed the agent's standard output.
pub(super) struct Inbox<'a> {
    peer: Peer,
    line: Vec<u8>,
    log: &'a Log,
    transcript: Transcript<'a>,
    is_answered: bool,
    _writer: AbortOnDropHandle<()>,
}

#[derive(Deserialize)]
struct Message {
    jsonrpc: String,
    id: Option<Value>,
    method: Option<String>,
    #[serde(default)]
    params: Value,
    #[serde(default)]
    result: Value,
    error: Option<RpcError>,
}

impl Peer {
    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An agent that asks and asks without reading loses answers, and the worker no memory.
    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.lock().outgoing.iter().for_each(|outgoing| drop(outgoing.try_send(format!("{message}\n"))));
    }

    /// Never returns if the agent never answers: the process's deadlines end that.
    pub async fn call<T: DeserializeOwned>(&self, method: &str, params: impl Serialize) -> Result<T, RpcError> {
        let (answer, answered) = oneshot::channel();
        let id = {
            let mut shared = self.lock();
            shared.calls += 1;
            shared.awaited = Some(answer);
            shared.calls
        };
        self.send(json!({ "id": id, "method": method, "params": params }));
        match answered.await {
            Ok(answer) => from_value(answer?).map_err(|error| RpcError::new(format!("its answer is not ACP: {error}"))),
            Err(_) => std::future::pending().await,
        }
    }

    pub async fn prompt(&self, session: SessionId, prompt: &str) -> Result<PromptAnswer, RpcError> {
        self.lock().prompted = Some(session.clone());
        self.call("session/prompt", PromptRequest::new(session, vec![prompt.into()])).await
    }

    pub fn note_version(&self, version: Option<Version>) {
        self.lock().version = version;
    }

    pub fn version(&self) -> Option<Version> {
        self.lock().version.clone()
    }

    pub fn was_greeted(&self) -> bool {
        self.lock().calls > 1
    }

    pub fn has_prompted(&self) -> bool {
        self.lock().prompted.is_some()
    }

    pub fn cancel_prompt(&self) {
        self.lock().is_cancelled = true;
        let prompted = self.lock().prompted.clone();
        if let Some(session) = prompted {
            self.send(json!({ "method": "session/cancel", "params": CancelNotification::new(session) }));
        }
    }

    pub fn hang_up(&self) {
        self.lock().outgoing = None;
    }
}

impl<'a> Inbox<'a> {
    pub fn connect(
        mut stdin: ChildStdin,
        log: &'a Log,
        listen: &'a mut (dyn FnMut(&[u8]) + Send),
        retries: &'a Retries,
    ) -> (Peer, Self) {
        let (outgoing, mut lines) = mpsc::channel::<String>(1_024);
        let writer = tokio::spawn(async move {
            while let Some(line) = lines.recv().await
                && stdin.write_all(line.as_bytes()).await.is_ok()
            {}
        });
        let peer = Peer(Arc::new(Mutex::new(Shared { outgoing: Some(outgoing), ..Shared::default() })));
        let (transcript, _writer) = (Transcript::new(log, listen, retries), AbortOnDropHandle::new(writer));
        (peer.clone(), Self { peer, line: Vec::new(), log, transcript, is_answered: false, _writer })
    }

    pub fn receive(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(&piece[..piece.len().min(LONGEST_LINE - self.line.len())]);
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    pub fn finish(mut self) -> Transcript<'a> {
        self.end_line();
        self.transcript.end_message();
        self.transcript
    }

    /// From the prompt until its answer.
    pub fn is_at_work(&self) -> bool {
        self.peer.has_prompted() && !self.is_answered
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        match serde_json::from_slice::<Message>(&line) {
            Ok(message) if message.jsonrpc == "2.0" => self.handle(message),
            _ => self.log.write(&line),
        }
    }

    fn handle(&mut self, Message { id, method, params, result, error, .. }: Message) {
        match (id, method.as_deref()) {
            // What comes before the prompt is a replay of the history, or a notice about the mode.
            (None, Some("session/update")) if self.is_at_work() => {
                from_value(params)
                    .into_iter()
                    .for_each(|notice: SessionNotification| self.transcript.hear(notice.update));
            }
            (None, Some("qwen/notify/session/retry-status")) if self.is_at_work() => {
                self.transcript.hear_retry(Retry::of_qwen(&params));
            }
            (Some(id), Some("session/request_permission")) => {
                let is_cancelled = self.peer.lock().is_cancelled;
                let outcome = if is_cancelled { RequestPermissionOutcome::Cancelled } else { permit(params) };
                self.peer.send(json!({ "id": id, "result": RequestPermissionResponse::new(outcome) }))
            }
            (Some(id), Some(_)) => self.peer.send(json!({ "id": id, "error": Error::method_not_found() })),
            (Some(id), None) if id == self.peer.lock().calls => {
                let answer = error.map_or(Ok(result), Err);
                self.is_answered |= self.peer.has_prompted();
                if let Some(awaited) = self.peer.lock().awaited.take() {
                    let _ = awaited.send(answer);
                }
            }
            _ => {}
        }
    }
}

/// Always yes: refusing ends some agents' turns and stops none of them, so confining is left to the sandbox.
fn permit(params: Value) -> RequestPermissionOutcome {
    let options: Vec<PermissionOption> = from_value(params["options"].clone()).unwrap_or_default();
    let of_kind = |kind| options.iter().find(|option| option.kind == kind);
    let choice = of_kind(PermissionOptionKind::AllowOnce).or(of_kind(PermissionOptionKind::AllowAlways));
    choice.map_or(RequestPermissionOutcome::Cancelled, |option| {
        RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone()))
    })
}
