//! The `turn` role: one agent process on one subtask, and the saving of its work.

mod save;
mod start;

use anyhow::Result;
use reconvene::agent::prompt::{BENEATH_FILE, Situation};
use reconvene::agent::{AgentCall, AuthorsReply, Ending, Reply, Session};
use reconvene::plan::Agent;
use reconvene::pool::{Claim, Report};
use reconvene::run::{Claimed, Failure, FailureReason, HostId, Outcome, Span, TurnResult, TurnSpec};

use self::save::{Left, insure, save};
use self::start::set_up;
use super::workspace::{Briefing, ensure_intact};
use crate::host::worker::Worker;

pub async fn run(worker: &Worker, claim: &Claim, turn: &Claimed<TurnSpec>) -> Result<Report> {
    let (agent, host) = (claim.agent()?, worker.host);
    let ended = |result| Outcome::Turn(turn.clone(), result);
    let Some(session) = session(worker, claim, turn, agent)? else {
        let detail = "the conversation is no longer on its host".into();
        return Ok(ended(TurnResult::Unresumable { detail, draft: None }).into());
    };
    let (cache, start, mut workspace) = match set_up(worker, claim, turn).await {
        Ok(Ok(ready)) => ready,
        _ if claim.stop.is_cancelled() => return Ok(stopped(claim, turn, None, None).into()),
        Ok(Err(obstacle)) => return Ok(ended(obstacle).into()),
        Err(error) => return Ok(Failure::new(FailureReason::SetupFailed, &error).into()),
    };
    let briefing = Briefing::in_place(worker, claim, &mut workspace.place).await?;
    if !start.beneath.is_empty() {
        std::fs::write(briefing.folder.path().join(BENEATH_FILE), &start.beneath)?;
    }
    let situation = Situation {
        clashes: &start.clashes,
        is_rescued: start.checkout.tree != start.stored,
        setup_fault: workspace.setup_fault.as_ref(),
        beneath: &start.beneath,
        outputs: &briefing.add_gate_outputs(worker, &claim.run).await?,
    };
    let prompt = briefing.to(agent, claim).author(turn, &situation);
    insure(worker, claim, turn, &workspace.slot)?;
    let call = AgentCall::new(agent, &worker.sandbox, workspace.place, &session, &claim.log, &claim.stop);
    let Reply { ending, usage, summary, suspected_limit } =
        call.ask(&prompt, turn.resume_on.is_some(), &mut |_| {}).await;
    ensure_intact(&workspace.slot)?;

    let AuthorsReply { question, dispute } = AuthorsReply::read(&summary);
    let is_finished = matches!(ending, Ending::Finished) && question.is_none();
    let Left { saved, fault, pack } = save(worker, claim, (&cache, workspace.slot), &start, turn, is_finished).await?;
    let span = saved.span;
    let draft = Some(span).filter(|span| span.tree != start.stored);
    let limit = suspected_limit.filter(|_| span.tree == start.checkout.tree);
    let outcome = match (ending.unless_limited(limit), fault) {
        (Ending::Stopped, _) => stopped(claim, turn, draft, Some(host)),
        (Ending::RateLimited(limit), _) => Outcome::RateLimited { pause: limit.pause(claim.job(), &agent.name), draft },
        (Ending::Unresumable(detail), _) => ended(TurnResult::Unresumable { detail, draft }),
        (Ending::Finished, _) if let Some(question) = question => {
            ended(TurnResult::Asked { question, dispute, draft, host })
        }
        (Ending::Failed(failure), _) | (Ending::Finished, Some(failure)) => {
            ended(TurnResult::Unfinished { failure, draft, host: session.has_begun(agent).then_some(host) })
        }
        (Ending::Finished, None) => {
            ended(TurnResult::Worked { saved, summary: summary.shortened(2_000), dispute, host })
        }
    };
    let pack = if draft.is_some() || is_finished { pack } else { Vec::new() };
    Ok(Report { outcome, usage, pack, notes: Vec::new() })
}

fn stopped(claim: &Claim, turn: &Claimed<TurnSpec>, draft: Option<Span>, host: Option<HostId>) -> Outcome {
    if claim.redirected.is_cancelled() {
        Outcome::Turn(turn.clone(), TurnResult::CutShort { draft, host })
    } else {
        Outcome::HandedBack { draft }
    }
}

fn session(worker: &Worker, claim: &Claim, turn: &TurnSpec, agent: &Agent) -> Result<Option<Session>> {
    let steering = &claim.run.config.steering;
    let retention = steering.session_retention.0;
    Ok(match turn.resume_on {
        Some(_) => Session::resume(&worker.home, turn.child_run, retention),
        None if steering.keep_sessions && agent.can_resume() => {
            Some(Session::lasting(&worker.home, turn.child_run, retention)?)
        }
        None => Some(Session::passing(&worker.home, turn.child_run.0)?),
    })
}
