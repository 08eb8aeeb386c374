//! What a worker is given when it claims a job.

use std::ops::Deref;

use crate::run::{
    ApplySpec, Approval, AssembleSpec, BaseCheck, Check, CheckReason, CommitId, Delivered, JobId, JobSpec, Phase,
    RoundNo, Run, TurnSpec,
};

/// A job, with all that its kind needs.
#[derive(Clone, Debug, PartialEq)]
pub enum Task {
    Prepare(Claimed<Preparation>),
    /// With the base commit.
    Draft(Claimed<CommitId>),
    Turn(Claimed<TurnSpec>),
    Apply(Claimed<ApplySpec>),
    Assemble(Claimed<AssembleSpec>),
    Check(Claimed<Check>),
    Base(Claimed<BaseCheck>),
    Merge(Claimed<Approval>),
    Scribe(Claimed<Delivered>),
    Preview(Claimed<RoundNo>),
}

/// Only the core makes one, and an [`Outcome`] holds it. So a job cannot report the result of another kind.
#[derive(Clone, Debug, PartialEq)]
pub struct Claimed<T>(T);

impl<T> Deref for Claimed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Preparation;

impl Task {
    /// The commit that it checks out or merges onto, if the run can go on from another instead.
    pub fn movable_base(&self) -> Option<CommitId> {
        match self {
            Self::Draft(base) => Some(**base),
            Self::Turn(turn) => Some(turn.root),
            Self::Assemble(assembly) => Some(assembly.base),
            Self::Check(check) if !matches!(check.reason, CheckReason::Delivery | CheckReason::BatchSearch) => {
                Some(check.base)
            }
            _ => None,
        }
    }
}

impl Run {
    /// None for a steering job, which is pure and needs no worker, and for a delivery that is over.
    pub fn task(&self, job: JobId) -> Option<Task> {
        Some(match (&*self.jobs.get(job)?.spec, &self.state.phase) {
            (JobSpec::Prepare, _) => Task::Prepare(Claimed(Preparation)),
            (JobSpec::Draft, _) => Task::Draft(Claimed(self.state.base?)),
            (JobSpec::Apply(commit), _) => Task::Apply(Claimed(*commit)),
            (JobSpec::Turn(turn), _) => Task::Turn(Claimed(turn.clone())),
            (JobSpec::Assemble(assembly), _) => Task::Assemble(Claimed(assembly.clone())),
            (JobSpec::Check(check), _) => Task::Check(Claimed(check.clone())),
            (JobSpec::Base(check), _) => Task::Base(Claimed(*check)),
            (JobSpec::Merge, Phase::Merge(approval)) => Task::Merge(Claimed(approval.clone())),
            (JobSpec::Scribe, Phase::Scribe(delivered)) => Task::Scribe(Claimed(delivered.clone())),
            (JobSpec::Preview { round }, _) => Task::Preview(Claimed(*round)),
            (JobSpec::Steer | JobSpec::Merge | JobSpec::Scribe, _) => return None,
        })
    }
}
