//! A gate that is an agent: it reads the change, and gives its verdict on a marked line.

use anyhow::Result;
use reconvene::agent::prompt::{DIFF_FILE, PLAN_FILE, ask_again, full_plan};
use reconvene::agent::{AgentCall, Ending, MarkReader, Marks, Reply, Scale, Session};
use reconvene::git::{RepoCache, diff, tree_of};
use reconvene::pool::{Claim, Report};
use reconvene::run::{Check, Claimed, Finding, Ground, Outcome, Span, TreeId, Usage, Verdict};
use reconvene::workspace::Workspace;
use uuid::Uuid;

use super::workspace::{Briefing, ensure_intact};
use crate::host::worker::Worker;

pub async fn run(
    worker: &Worker,
    claim: &Claim,
    (cache, mut workspace): (&RepoCache, Workspace),
    (check, tree): (&Claimed<Check>, TreeId),
    scale: Scale,
) -> Result<Report> {
    let (gate, agent, base) = (claim.run.gate(check.gate), claim.agent()?, check.base);
    let briefing = Briefing::in_place(worker, claim, &mut workspace.place).await?;
    let change = cache.with(move |store| diff(store, Span { base: tree_of(store, base)?, tree })).await?;
    std::fs::write(briefing.folder.path().join(DIFF_FILE), &change)?;
    std::fs::write(briefing.folder.path().join(PLAN_FILE), full_plan(&claim.run))?;

    let session = Session::passing(&worker.home, Uuid::new_v4())?;
    let mut call = AgentCall::new(agent, &worker.sandbox, workspace.place, &session, &claim.log, &claim.stop);
    call.place.plan_env.extend(gate.env.clone());
    call.deadlines.total = gate.timeout.map_or(call.deadlines.total, |period| period.0);
    let mut usage = Usage::default();
    let mut ask = async |prompt: &str, resume: bool| {
        let mut answer = MarkReader::new(Some(scale), &worker.sandbox.workspace_inside(&call.place).to_string_lossy());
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

    let mut answer = ask(&briefing.to(agent, claim).reviewer(check, scale, &change), false).await;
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
    let finding = match verdict {
        Some(verdict) => Finding::new(verdict, Ground::Answer, feedback),
        None => {
            let feedback = format!("The reviewer gave no readable verdict, even when asked again.\n{feedback}");
            Finding::new(Verdict::Error, Ground::Unreadable, feedback.trim_end().into())
        }
    };
    Finding { target_files, ..finding }
}
