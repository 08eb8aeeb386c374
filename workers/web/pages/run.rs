//! A run's page. With a card open, it is the card.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use axum::extract::State as Shared;
use reconvene::narrate;
use reconvene::plan::{AgentName, Deliver, SubtaskId, SubtaskPlan};
use reconvene::run::view::{RunView, Waiting};
use reconvene::run::{
    Card, CardReason, JobSpec, PreviewState, PreviewStatus, RefusalKind, Risk, RoundNo, Run, RunId, RunStatus, Source,
    Stage, Subtask, TreeId, Work,
};
use reconvene::store::{InboxEntry, InboxSection, RunFilter, Token};
use reconvene::support::text::{Text, count};
use reconvene::wire::{DiffQuery, Scope};
use serde::Deserialize;

use super::graph::Graph;
use super::render::{Page, render};
use super::rounds;
use super::timeline::Timeline;
use super::words::{self, Badge};
use crate::web::auth::Caller;
use crate::web::diff::changes::Changes;
use crate::web::diff::file::File;
use crate::web::extract::{Id, Params};
use crate::web::state::State;

/// A worker that has never seen the repository must fetch it first. The page does not wait for that.
const PATIENCE_WITH_GIT: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
pub struct Query {
    round: Option<RoundNo>,
    /// A round to compare with, or 0 for the base. Default: the round that a person last sent back.
    since: Option<RoundNo>,
    subtask: Option<SubtaskId>,
}

#[derive(Template)]
#[template(path = "run.html")]
struct RunPage {
    caller: Token,
    run: Arc<Run>,
    shown: DiffQuery,
    last_seen: Option<RoundNo>,
    changes: Arc<Changes>,
    /// Why `changes` is empty, if it should not be.
    diff_error: Option<Text>,
    risks: Vec<Risk>,
    waiting: Option<Waiting>,
    queue_place: Option<u32>,
    graph: Graph,
    timeline: Timeline,
    /// The card that has waited longest.
    next: Option<InboxEntry>,
}

#[derive(Template)]
#[template(path = "unreadable.html")]
struct UnreadablePage {
    caller: Token,
    run: Arc<Run>,
    message: Text,
}

/// A subtask, with its work in the round that is shown.
struct Part<'a> {
    planned: &'a SubtaskPlan,
    state: &'a Subtask,
    work: Option<&'a Work>,
    files: Vec<&'a File>,
    /// None of its files differs from the round that is compared with.
    is_unchanged: bool,
}

pub async fn show(Shared(web): State, Caller(caller): Caller, Id(id): Id<RunId>, Params(query): Params<Query>) -> Page {
    let run = web.run(id).await?;
    if let Some(message) = run.unreadable_message() {
        return render(&UnreadablePage { caller, run, message });
    }
    if let Some(id) = &query.subtask {
        run.resolve(std::slice::from_ref(id), None)?;
    }
    let round = query.round.or(run.state.round);
    let last_seen = run.last_looked().filter(|&seen| run.state.card().is_some() && Some(seen) < run.state.round);
    let since_round = query.since.or(last_seen.filter(|_| query.round.is_none()));
    let since_round = since_round.filter(|&since| since.0 > 0 && Some(since) != round && query.subtask.is_none());
    if let Some(unknown) = [round, since_round].into_iter().flatten().find(|&round| run.rounds.get(round).is_none()) {
        return Err(RefusalKind::NotFound.because(format!("this run has no round {unknown}")).into());
    }
    let shown = DiffQuery { round, since_round, subtask: query.subtask.map(|id| id.as_str().into()) };
    let loading = round.map(|_| tokio::spawn(super::changes::load(Arc::clone(&web), Arc::clone(&run), shown.clone())));

    let timeline = Timeline::up_to(&web, id, run.state.last_sequence).await?;
    let (mut waiting, mut queue_place, mut next) = (None, None, None);
    if matches!(run.state.status(), RunStatus::InProgress | RunStatus::InPullRequest) {
        RunView { waiting, queue_place, .. } = web.view(id).await?;
    }
    if run.state.card().is_none() {
        next = web.store().list_inbox(InboxSection::Waiting, &RunFilter::default(), 0, 1).await?.1.pop();
    }
    let loaded = match loading {
        None => Ok(Arc::default()),
        Some(loading) => match tokio::time::timeout(PATIENCE_WITH_GIT, loading).await {
            Ok(done) => done.map_err(anyhow::Error::from)?.map(|(_, changes)| changes).map_err(|error| error.0.message),
            Err(_) => Err("they are still being fetched and read".into()),
        },
    };
    let (diff_error, changes) = (loaded.as_ref().err().cloned(), loaded.unwrap_or_default());
    let (risks, graph) = (round.map(|round| run.risks(round)).unwrap_or_default(), Graph::of(&run));
    render(&RunPage {
        caller,
        run,
        shown,
        last_seen,
        changes,
        diff_error,
        risks,
        waiting,
        queue_place,
        graph,
        timeline,
        next,
    })
}

impl RunPage {
    fn may_act(&self) -> bool {
        self.caller.scope >= Scope::Review
    }

    fn has_ended(&self) -> bool {
        self.run.state.status().has_ended()
    }

    fn is_steerable(&self) -> bool {
        self.may_act() && !matches!(self.run.state.stage(), Stage::Merge | Stage::Scribe | Stage::Done)
    }

    fn can_replan(&self) -> bool {
        self.is_steerable() && (!self.run.awaits_its_plan() || self.proposal().is_some())
    }

    /// The drafted subtasks, while a card shows them.
    fn proposal(&self) -> Option<&[SubtaskPlan]> {
        self.run.state.card().and(self.run.state.proposal.as_deref()).map(Vec::as_slice)
    }

    fn planned(&self) -> Vec<&SubtaskPlan> {
        self.proposal().into_iter().flatten().chain(self.run.definitions()).collect()
    }

    fn as_json(&self, planned: &SubtaskPlan) -> String {
        serde_json::json!(planned).to_string()
    }

    /// The others' is shown below it in full: as feedback and risks, as questions, or as the plan.
    fn needs_its_detail(&self, card: &Card) -> bool {
        use CardReason::{BlockingFeedback, PlanReview, Question, RaiRed};
        !matches!(card.reason, RaiRed | BlockingFeedback | Question | PlanReview)
    }

    /// While an author asks, the newest round is out of date.
    fn approvable_round(&self) -> Option<RoundNo> {
        let is_asking = self.run.state.card().is_some_and(|card| card.reason == CardReason::Question);
        self.shown.round.filter(|_| !is_asking || !self.shows_current_round())
    }

    fn shows_current_round(&self) -> bool {
        self.shown.round == self.run.state.round
    }

    fn takes_comments(&self) -> bool {
        self.may_act() && self.run.state.card().is_some() && self.shows_current_round()
    }

    fn tree(&self) -> Option<TreeId> {
        self.shown.round.map(|round| self.run.rounds[round].tree)
    }

    fn target(&self) -> String {
        self.run.state.target.as_ref().map_or("the target".to_owned(), ToString::to_string)
    }

    /// It differs whenever the pane of changes would.
    fn changes_key(&self) -> String {
        let progress =
            (self.shown.round.is_none() || self.diff_error.is_some()).then_some(self.run.state.last_sequence);
        let plan = (self.run.subtasks.len(), self.run.live_subtasks().count());
        format!("{:?} {progress:?} {plan:?} {}", self.shown, self.takes_comments())
    }

    fn parts(&self) -> Vec<Part<'_>> {
        let included = self.shown.round.into_iter().flat_map(|round| self.run.rounds[round].included.iter());
        let included: HashMap<_, _> = included.map(|(number, work)| (*number, &**work)).collect();
        let changed: HashSet<_> = self.changes.listed.iter().flat_map(|file| [&file.path, &file.old_path]).collect();
        // A file that is not listed may have changed all the same.
        let knows_all = self.diff_error.is_none() && self.changes.left_out == 0;
        let part = |number| Part {
            planned: self.run.definition(number),
            state: &self.run.subtasks[number],
            work: included.get(&number).copied(),
            files: self.changes.of(Some(number)),
            is_unchanged: knows_all
                && self.shown.since_round.is_some()
                && included.get(&number).is_some_and(|work| !work.files.iter().any(|it| changed.contains(&it.path))),
        };
        let is_wanted = |part: &Part| self.shown.subtask.as_ref().is_none_or(|id| part.planned.id.as_str() == &**id);
        let mut parts: Vec<_> = self.run.merge_order().into_iter().map(part).filter(is_wanted).collect();
        parts.sort_by_key(|part| (part.state.dropped && part.work.is_none(), part.is_unchanged));
        parts
    }

    fn files(&self) -> Vec<&File> {
        self.parts().into_iter().flat_map(|part| part.files).chain(self.changes.of(None)).collect()
    }

    fn gates(&self) -> Vec<rounds::GateLine<'_>> {
        self.shown.round.map(|round| rounds::gates(&self.run, &round)).unwrap_or_default()
    }

    fn reason(&self, card: &Card) -> Badge {
        words::card(card.reason, words::has_risks(&self.run))
    }

    /// Whether nothing speaks against approving the round that is shown.
    fn is_clean(&self) -> bool {
        let has_passed = self.run.state.card().is_some_and(|card| card.reason == CardReason::GatesPassed);
        (has_passed || !self.shows_current_round()) && self.risks.is_empty() && self.failing_gates().is_empty()
    }

    fn failing_gates(&self) -> String {
        let failing = self.gates().into_iter().filter(|line| !matches!(line.mark.look, "good" | "notable"));
        reconvene::support::text::list(failing.map(|line| format!("{} {}", line.gate.name, line.mark.words)))
    }

    /// All that has a log, or could have one.
    fn log_subjects(&self) -> Vec<&str> {
        let gates = self.run.gates().map(|(_, gate)| gate.name.as_str());
        let others = self.run.jobs.values().filter(|job| {
            matches!(*job.spec, JobSpec::Draft | JobSpec::Scribe | JobSpec::Merge | JobSpec::Preview { .. })
        });
        let others: BTreeSet<_> = others.map(|job| job.spec.subject(&self.run)).collect();
        gates.chain(self.run.definitions().map(|subtask| subtask.id.as_str())).chain(others).collect()
    }

    /// An agent's or a script's words become a link only if they are a web address.
    fn pull_request(&self) -> Option<&str> {
        self.run
            .state
            .pull_request_url()
            .map(|url| &**url)
            .filter(|url| url.starts_with("https://") || url.starts_with("http://"))
    }

    fn is_in_a_pull_request(&self) -> bool {
        self.run.state.status() == RunStatus::InPullRequest
    }

    fn is_on_a_branch(&self) -> bool {
        self.run.state.approval().is_some_and(|approval| approval.deliver == Deliver::Branch)
    }

    fn cost(&self) -> String {
        narrate::usage(self.run.state.usage.into())
    }
}
