//! The Agent Client Protocol driver: one process per turn, which starts or resumes a conversation and is prompted once.

mod answer;
mod error;
mod exchange;
mod opencode_status;
mod peer;
mod restart;
mod retry;
mod transcript;

use std::time::Duration;

use agent_client_protocol_schema::v1::StopReason;
use anyhow::{Context, Result};
use futures::FutureExt;
use futures::future::{OptionFuture, maybe_done};
use semver::Version;

use self::error::RpcError;
use self::exchange::{Upshot, converse};
use self::peer::{Inbox, Peer};
pub(super) use self::restart::ask;
use self::retry::{Retries, Retry};
use self::transcript::Transcript;
use super::output::complaint::is_only_about_credit;
use super::presets::launch::Launch;
use super::presets::login::LentLogin;
use super::presets::table::PresetData;
use super::{AgentCall, Complaint, Ending, RateLimit, Reply};
use crate::run::{Cost, Failure, FailureReason, Usage};
use crate::sandbox::{Deadlines, Exit, Stream};
use crate::support::output::{Excerpt, Log};
use crate::support::text::Text;

/// How long an agent gets to honour a cancel, and then to save its conversation and exit.
const COURTESY: Duration = Duration::from_secs(4);

/// What came of one process.
struct Attempt {
    reply: Reply,
    was_prompted: bool,
    login: Option<LentLogin>,
    version: Option<Version>,
}

async fn attempt(
    call: &AgentCall<'_>,
    prompt: Option<&str>,
    resume: bool,
    deadlines: Deadlines,
    listen: &mut (dyn FnMut(&[u8]) + Send),
) -> Result<Attempt> {
    let mut place = call.place.clone();
    let Launch { words, model, mut login, server } = match call.agent.preset {
        Some(preset) => PresetData::of(preset).equip(call, &mut place)?,
        None => {
            let words = call.agent.acp.as_ref().context("it has no command")?.words();
            Launch { words, model: call.agent.model.as_deref().map(str::to_owned), login: None, server: None }
        }
    };
    let mut process = call.sandbox.spawn(&words, &place, false).await?;
    let (retries, mut given_up) = (Retries::new(None), None);
    let (peer, mut inbox) = Inbox::connect(process.stdin()?, call.log, listen, &retries);
    let workspace = call.sandbox.workspace_inside(&place);
    let status = server.as_ref().map(|it| opencode_status::watch(it, process.network(), workspace, &peer, &retries));

    let mut conversation = std::pin::pin!(maybe_done(converse(call, &peer, model.as_deref(), prompt, resume)));
    let exchange = async {
        let is_over = tokio::select! {
            biased;
            () = &mut conversation => true,
            () = call.stop.cancelled() => false,
            retry = too_slow(call, &retries) => {
                given_up = retry;
                false
            }
        };
        if !is_over {
            peer.cancel_prompt();
            let _ = tokio::time::timeout(COURTESY, &mut conversation).await;
        }
        peer.hang_up();
        tokio::time::sleep(COURTESY).await;
    };
    // Agents chatter on standard error as they start and stop. That is only worth reading after a failure.
    let (mut complaints, chatter) = (Excerpt::new(0, 2_000), Log::default());
    let hear = |stream, bytes: &[u8]| match stream {
        Stream::Out => inbox.receive(bytes),
        Stream::Err => {
            complaints.push(bytes);
            if inbox.is_at_work() { call.log.write(bytes) } else { chatter.write(bytes) }
        }
    };
    let exit = tokio::select! {
        exit = process.watch(deadlines, exchange, hear) => exit?,
        Some(never) = OptionFuture::from(login.as_mut().map(LentLogin::keep_in_step)) => match never {},
        Some(never) = OptionFuture::from(status) => match never {},
    };

    let (transcript, was_prompted) = (inbox.finish(), peer.has_prompted());
    // An agent may answer and exit in the same instant.
    tokio::task::unconstrained(conversation.as_mut()).now_or_never();
    let upshot = conversation.take_output();
    let (usage, summary) = (spent(call, &transcript, upshot.as_ref()), transcript.last_message());
    let has_run_out = upshot.is_none() && matches!(exit, Exit::FellSilent | Exit::TimedOut);
    let waited_for = given_up.or_else(|| retries.borrow().clone().filter(|_| has_run_out));
    let ending = match upshot {
        // Even after a good answer: for a full disk, its files may have been deleted.
        _ if matches!(exit, Exit::MetLimit(_)) => call.ended_early(exit, &complaints.text()),
        _ if call.stop.is_cancelled() => Ending::Stopped,
        _ if let Some(ending) = waited_for.and_then(|retry| retry.ending(call)) => ending,
        Some(Upshot::Answered(answer)) if answer.stop_reason == StopReason::EndTurn => ended_turn(call, &transcript),
        Some(Upshot::NotPrompted) => Ending::Stopped,
        Some(Upshot::Answered(answer)) => {
            let error = format!("it ended its turn with {}\n{summary}", serde_json::json!(answer.stop_reason));
            Ending::Failed(Failure::new(FailureReason::AgentError, error.trim_end()))
        }
        Some(Upshot::NotResumed(cause)) => Ending::Unresumable(Text::from(cause).shortened(500)),
        Some(Upshot::NotStarted(error)) => {
            not_its_fault(call, &error).unwrap_or_else(|| call.setup_failed(&error.describe()))
        }
        Some(Upshot::PromptFailed(error)) => {
            let message = transcript.system_error().map_or(error.message, ToString::to_string);
            failed(call, &RpcError { message, ..error })
        }
        None if was_prompted => call.ended_early(exit, &complaints.text()),
        None => ended_unprompted(call, &peer, exit, &complaints.text(), resume),
    };
    if let (Ending::Failed(_) | Ending::Unresumable(_), Some(chatter)) = (&ending, chatter.take()) {
        call.log.write(chatter.as_bytes());
    }
    let reply = Reply { ending, usage, suspected_limit: RateLimit::in_output(call.agent, &summary), summary };
    Ok(Attempt { reply, was_prompted, login, version: peer.version() })
}

async fn too_slow(call: &AgentCall<'_>, retries: &Retries) -> Option<Retry> {
    let is_too_slow = |retry: &Option<Retry>| retry.as_ref().is_some_and(|retry| retry.is_too_slow(call.agent));
    retries.subscribe().wait_for(is_too_slow).await.ok()?.clone()
}

fn ended_turn(call: &AgentCall, transcript: &Transcript) -> Ending {
    let said = transcript.last_message();
    match transcript.reported_failure() {
        Some(error) => failed(call, &RpcError::new(&*error)),
        None if !transcript.has_used_tools && is_only_about_credit(call.agent, &said) => {
            call.not_its_fault(Complaint::NoCredit, &said, None)
        }
        None => Ending::Finished,
    }
}

/// It never saw the task, so another try at the task would not help.
fn ended_unprompted(call: &AgentCall, peer: &Peer, exit: Exit, said: &Text, resume: bool) -> Ending {
    match call.ended_early(exit, said) {
        Ending::Failed(Failure { reason, evidence }) if reason != FailureReason::SetupFailed => {
            if resume && peer.was_greeted() {
                Ending::Unresumable(evidence.error.shortened(500))
            } else {
                call.setup_failed(&format!("before it opened a conversation over ACP, {}", evidence.error))
            }
        }
        ending => ending,
    }
}

fn failed(call: &AgentCall, error: &RpcError) -> Ending {
    not_its_fault(call, error)
        .unwrap_or_else(|| Ending::Failed(Failure::new(FailureReason::AgentError, error.describe())))
}

fn not_its_fault(call: &AgentCall, error: &RpcError) -> Option<Ending> {
    Some(call.not_its_fault(error.complaint(call.agent)?, &error.describe(), error.until_reset()))
}

fn spent(call: &AgentCall, transcript: &Transcript, upshot: Option<&Upshot>) -> Usage {
    let mut usage = Usage::default();
    usage += match upshot {
        Some(Upshot::Answered(answer)) if let Some(tokens) = answer.tokens() => tokens,
        _ => transcript.tokens,
    };
    Usage { cost: transcript.conversation_cost.map(|total| cost_of_turn(call, total)), ..usage }
}

/// The total can start again from zero on a resume.
fn cost_of_turn(call: &AgentCall, total: Cost) -> Cost {
    let mut record = call.session.record();
    let before = std::mem::replace(&mut record.cost_so_far, total);
    let _ = call.session.save(record);
    Cost(total.0.checked_sub(before.0).unwrap_or(total.0))
}
