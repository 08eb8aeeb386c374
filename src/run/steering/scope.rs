//! Which subtasks a directive is about.

use std::collections::BTreeSet;

use crate::plan::SubtaskId;
use crate::run::step::Step;
use crate::run::{
    ChildRunId, DirectiveId, EventKind, FallbackReason, Job, Refusal, RefusalKind, RepoPath, Run, Subtask, SubtaskNo,
    match_hints,
};
use crate::support::limits;
use crate::support::text::list;

impl Step<'_> {
    /// Stores the directive's implicated set. It is never empty: with no usable hint it is everyone, visibly.
    pub(crate) fn implicate(&mut self, id: DirectiveId) {
        let (run, directive) = (&*self.run, &self.run.directives[id]);
        let hints = directive.target_files.clone().unwrap_or_default();
        let mut implicated = run.authors_of(&match_hints(&hints, run.changed_paths()));
        implicated.extend(directive.named.iter().filter(|&&named| !run.subtasks[named].dropped));
        if implicated.is_empty() {
            implicated.extend(run.everyone());
            let touched: BTreeSet<_> = run.changed_paths().collect();
            self.emit(EventKind::ScopeFallback {
                work_plan_id: run.id,
                source: directive.source(),
                reviewer: directive.sender.name.clone(),
                reason: if hints.is_empty() { FallbackReason::NoTargetFiles } else { FallbackReason::MatchedNothing },
                evidence: directive.evidence.clone(),
                named_files: hints,
                touched_files: touched.into_iter().take(limits::FILE_HINTS).cloned().collect(),
                contributor_ids: run.subtask_ids(&implicated),
            });
        }
        self.run.directives[id].implicated = implicated.into_iter().collect();
    }
}

impl Run {
    fn changed_paths(&self) -> impl Iterator<Item = &RepoPath> {
        self.subtasks.values().flat_map(Subtask::paths)
    }

    /// The subtasks that changed any of these paths.
    pub(crate) fn authors_of(&self, paths: &BTreeSet<&RepoPath>) -> BTreeSet<SubtaskNo> {
        self.subtasks.ids_where(|subtask| subtask.paths().any(|path| paths.contains(path))).into_iter().collect()
    }

    /// The subtasks that a message names, by id or through any of their child runs.
    pub fn resolve(&self, ids: &[SubtaskId], child_run: Option<ChildRunId>) -> Result<Vec<SubtaskNo>, Refusal> {
        let mut wanted: BTreeSet<_> = ids.iter().collect();
        let mut named: BTreeSet<_> = self.subtasks.ids().filter(|&n| wanted.remove(&self.definition(n).id)).collect();
        if !wanted.is_empty() && self.awaits_its_plan() {
            return Err(RefusalKind::Invalid
                .because("the plan has not started, so leave the subtask out, and name it in your words"));
        }
        if let Some(unknown) = wanted.first() {
            let known = list(self.definitions().map(|subtask| &subtask.id));
            return Err(RefusalKind::Invalid.because(format!("unknown subtask `{unknown}`; use one of {known}")));
        }
        if let Some(child_run) = child_run {
            let turn = self.jobs.values().filter_map(Job::turn).find(|turn| turn.child_run == child_run);
            let unknown = || RefusalKind::Invalid.because(format!("this run has no child run {child_run}"));
            named.insert(turn.ok_or_else(unknown)?.subtask);
        }
        if let Some(&dropped) = named.iter().find(|&&number| self.subtasks[number].dropped) {
            return Err(RefusalKind::Invalid.because(format!("`{}` has been dropped", self.definition(dropped).id)));
        }
        Ok(named.into_iter().collect())
    }
}
