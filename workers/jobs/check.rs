//! The `gate` role: one check of one tree, in a workspace whose changes are thrown away.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use reconvene::agent::prompt::{DIFF_FILE, PLAN_FILE, ask_again, full_plan};
use reconvene::agent::{AgentCall, Ending, MarkReader, Marks, Reply, Scale, Session};
use reconvene::git::{RepoCache, SlotClass, diff, stand_in_commit, tree_of};
use reconvene::pool::{Claim, Report};
use reconvene::run::{
    Check, CheckReason, Claimed, Failure, FailureReason, Finding, Ground, Outcome, Span, TreeId, Usage, Variation,
    Verdict,
};
use reconvene::sandbox::{Deadlines, Exit, Place};
use uuid::Uuid;

use super::experiment::vary;
use super::workspace::{Checkout, MAY_BE_THE_WORK, Workspace, ensure_intact};
use crate::host::worker::Worker;

const COMMAND_TIMEOUT: Duration = Duration::from_secs(30 * 60);

pub async fn run(worker: &Worker, claim: &Claim, check: &Claimed<Check>) -> Result<Report> {
    let CheckReason::Experiment(variation) = &check.reason else {
        return run_on(worker, claim, check, check.tree).await;
    };
    let (run, round, wanted) = (Arc::clone(&claim.run), check.round, variation.clone());
    let cache = worker.objects(&run, check.base).await?;
    let tree = cache.with(move |store| vary(store, &run, &run.rounds[round], &wanted)).await?;
    if *variation == Variation::Restored && tree == check.tree {
        // There was nothing to put back, and this tree has passed.
        let finding = Finding {
            verdict: Verdict::Pass,
            feedback: Default::default(),
            target_files: None,
            ground: Ground::Answer,
        };
        return Ok(Outcome::Checked(check.clone(), finding).into());
    }
    run_on(worker, claim, check, tree).await
}

async fn run_on(worker: &Worker, claim: &Claim, check: &Claimed<Check>, tree: TreeId) -> Result<Report> {
    let (gate, base) = (claim.run.gate(check.gate), check.base);
    let scale = Scale::of(gate.kind);
    let class = if scale.is_some() { SlotClass::Reviewer } else { SlotClass::Gate };
    let variables = [("RECONVENE_GATE", gate.name.to_string()), ("RECONVENE_ROUND", check.round.to_string())];
    let set_up = async {
        let cache = worker.objects(&claim.run, base).await?;
        let head = cache.with(move |store| stand_in_commit(store, base, tree, "The work under review")).await?;
        let workspace = Workspace::open(worker, claim, (&cache, class), Checkout { tree, head }, &variables).await?;
        if let Some(fault) = &workspace.setup_fault {
            bail!("{fault}\n{MAY_BE_THE_WORK}");
        }
        Ok((cache, workspace))
    };
    match (set_up.await, scale) {
        _ if claim.stop.is_cancelled() => Ok(Outcome::HandedBack { draft: None }.into()),
        (Err(error), _) => Ok(Failure::new(FailureReason::SetupFailed, &error).into()),
        (Ok((cache, workspace)), Some(scale)) => review(worker, claim, (&cache, workspace), (check, tree), scale).await,
        (Ok((_cache, workspace)), None) => {
            let outcome = build_and_test(worker, claim, &workspace.place, check).await;
            ensure_intact(&workspace.slot).and(outcome).map(Report::from)
        }
    }
}

fn reader(worker: &Worker, place: &Place, scale: Option<Scale>) -> MarkReader {
    MarkReader::new(scale, &worker.sandbox.workspace_inside(place).to_string_lossy())
}

async fn build_and_test(worker: &Worker, claim: &Claim, place: &Place, check: &Claimed<Check>) -> Result<Outcome> {
    let gate = claim.run.gate(check.gate);
    let words = gate.command.as_ref().context("the gate has no command")?.words();
    let limit = gate.timeout.map_or(COMMAND_TIMEOUT, |period| period.0);
    let mut output = reader(worker, place, None);
    let hear = |_, bytes: &[u8]| {
        claim.log.write(bytes);
        output.push(bytes);
    };
    let process = worker.sandbox.spawn(&words, place, true).await?;
    let exit = process.run(b"", Deadlines::within(limit), &claim.stop, hear).await?;
    let Marks { mut feedback, target_files, .. } = output.finish();
    let (verdict, ground) = match exit {
        Exit::Stopped => return Ok(Outcome::HandedBack { draft: None }),
        Exit::Status(0) => (Verdict::Pass, Ground::Answer),
        Exit::Status(1 | 126 | 127) if feedback.starts_with("bwrap: ") => bail!("{feedback}"),
        Exit::Status(_) => (Verdict::RequestChanges, Ground::Answer),
        Exit::TimedOut | Exit::FellSilent => {
            let limit = humantime::format_duration(limit);
            feedback = format!("{feedback}\n[The gate timed out: it did not finish within {limit}.]").trim().into();
            (Verdict::RequestChanges, Ground::Timeout)
        }
    };
    // What a passing suite printed is in its log, and need not travel with the run.
    let feedback = if verdict == Verdict::Pass { Default::default() } else { feedback };
    Ok(Outcome::Checked(check.clone(), Finding { verdict, feedback, target_files, ground }))
}

async fn review(
    worker: &Worker,
    claim: &Claim,
    (cache, mut workspace): (&RepoCache, Workspace),
    (check, tree): (&Claimed<Check>, TreeId),
    scale: Scale,
) -> Result<Report> {
    let (gate, agent, base) = (claim.run.gate(check.gate), claim.agent()?, check.base);
    let briefing = workspace.brief(worker, claim).await?;
    let change = cache.with(move |store| diff(store, Span { base: tree_of(store, base)?, tree })).await?;
    std::fs::write(briefing.folder.path().join(DIFF_FILE), &change)?;
    std::fs::write(briefing.folder.path().join(PLAN_FILE), full_plan(&claim.run))?;

    let session = Session::passing(&worker.home, Uuid::new_v4())?;
    let mut call = AgentCall::new(agent, &worker.sandbox, workspace.place, &session, &claim.log, &claim.stop);
    call.deadlines.total = gate.timeout.map_or(call.deadlines.total, |period| period.0);
    let mut usage = Usage::default();
    let mut ask = async |prompt: &str, resume: bool| {
        let mut answer = reader(worker, &call.place, Some(scale));
        let Reply { ending, usage: spent, suspected_limit, .. } =
            call.ask(prompt, resume, &mut |bytes| answer.push(bytes)).await;
        let marks = answer.finish();
        usage += spent;
        match (ending, suspected_limit.filter(|_| marks.verdict.is_none())) {
            (Ending::Finished, None) => Ok(marks),
            (Ending::Finished, Some(limit)) => Err(Ending::RateLimited(limit)),
            (ending, _) => Err(ending),
        }
    };

    let mut answer = ask(&briefing.to(agent, claim).reviewer(gate, scale, &change), false).await;
    if let Ok(first @ Marks { verdict: None, .. }) = answer {
        let prompt = ask_again(scale, &first.feedback);
        answer = ask(&prompt, true).await;
        if let Err(Ending::Unresumable(_)) = answer {
            answer = ask(&prompt, false).await;
        }
        answer = answer.map(|second| Marks {
            verdict: second.verdict,
            target_files: first.target_files.or(second.target_files),
            feedback: if first.feedback.is_blank() { second.feedback } else { first.feedback },
        });
    }
    ensure_intact(&workspace.slot)?;
    let outcome = match answer {
        Ok(marks) => Outcome::Checked(check.clone(), finding(marks)),
        Err(ending) => ending.without_work(claim.job(), &agent.name),
    };
    Ok(Report { usage, ..outcome.into() })
}

fn finding(Marks { verdict, target_files, feedback }: Marks) -> Finding {
    match verdict {
        Some(verdict) => Finding { verdict, feedback, target_files, ground: Ground::Answer },
        None => {
            let feedback = format!("The reviewer gave no readable verdict, even when asked again.\n{feedback}");
            Finding {
                verdict: Verdict::Error,
                feedback: feedback.trim_end().into(),
                target_files,
                ground: Ground::Unreadable,
            }
        }
    }
}
