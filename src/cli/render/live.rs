//! Live progress: a line for each event and, on a terminal, a spinner for each subtask and gate at work.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::{output, show};
use crate::cli::client::api::Api;
use crate::cli::client::context::Context;
use crate::cli::client::follow::Follower;
use crate::run::view::RunView;
use crate::run::{EventKind, RunId, RunStatus, Stage, SubtaskStatus};
use crate::support::text::Text;
use crate::wire::{LogPage, LogQuery};

const MOST_SPINNERS: usize = 12;

/// Shows the run from the event after `after` until it is at a card or has ended. With `--json` it only waits.
pub async fn watch(context: &Context, api: &Api, view: RunView, after: u64) -> Result<RunView> {
    let (id, spinners) = (view.summary.id, MultiProgress::new());
    if view.summary.status != RunStatus::InProgress && (context.json || after >= view.summary.sequence) {
        return Ok(view);
    }
    if context.json {
        return Follower::new(api, id, view.summary.sequence).until_at_rest(|_| Ok(())).await;
    }
    let tell = Follower::new(api, id, after).until_at_rest(|event| match event.kind {
        EventKind::Dispatched(_) => Ok(()),
        _ => spinners.suspend(|| output::line(show::event(event))),
    });
    let rested = tokio::select! { rested = tell => rested, never = spin(api, id, &spinners) => match never {} };
    spinners.clear()?;
    rested
}

async fn spin(api: &Api, id: RunId, spinners: &MultiProgress) -> std::convert::Infallible {
    let (mut bars, mut last_words) = (BTreeMap::<String, ProgressBar>::new(), HashMap::new());
    let (mut logs, mut waiting) = (LogQuery::default(), None);
    loop {
        tokio::time::sleep(Duration::from_millis(if spinners.is_hidden() { 3_000 } else { 500 })).await;
        let Ok(view) = api.view(id).await else { continue };
        let reason = view.waiting.as_ref().map(|waiting| waiting.reason.clone());
        if let Some(reason) = reason.as_ref().filter(|_| reason != waiting) {
            spinners.suspend(|| output::note(format!("Waiting: {reason}")));
        }
        waiting = reason;
        if spinners.is_hidden() {
            continue;
        }
        if let Ok(LogPage { chunks, .. }) = api.get(&format!("runs/{id}/logs"), &logs).await {
            for chunk in chunks {
                logs.after = Some(chunk.id);
                let line = chunk.text.lines().rfind(|line| !line.trim().is_empty());
                last_words.extend(line.map(|line| (chunk.subject, Text::from(line).headline(200))));
            }
        }
        let busy = at_work(&view);
        bars.retain(|name, _| busy.contains(name));
        last_words.retain(|name, _| busy.contains(name));
        for name in busy {
            let bar = bars.entry(name.clone()).or_insert_with(|| spinners.add(spinner(&name)));
            bar.set_message(last_words.get(&name).cloned().unwrap_or_default());
        }
    }
}

fn at_work(view: &RunView) -> Vec<String> {
    let authors = view.subtasks.iter().filter(|subtask| subtask.status == SubtaskStatus::Running);
    let gates = view.gates.iter().filter(|gate| view.summary.stage == Stage::Gates && gate.verdict.is_none());
    authors
        .map(|subtask| subtask.id.to_string())
        .chain(gates.map(|gate| gate.name.to_string()))
        .take(MOST_SPINNERS)
        .collect()
}

fn spinner(name: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner:.cyan} {prefix:.bold} {elapsed:>3} {wide_msg:.dim}");
    let bar = ProgressBar::new_spinner().with_style(style.expect("a valid template")).with_prefix(name.to_owned());
    bar.enable_steady_tick(Duration::from_millis(120));
    bar.with_finish(indicatif::ProgressFinish::AndClear)
}
