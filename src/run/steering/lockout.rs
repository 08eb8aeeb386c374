//! Who writes a subtask: the first author, and who takes over after a rejection.

use std::collections::BTreeSet;

use super::decision::PendingDecision;
use crate::plan::AgentName;
use crate::run::step::Step;
use crate::run::{Direction, DirectiveId, Rotation, RoundNo, Run, SubtaskNo};

impl Step<'_> {
    /// To those that have none.
    pub(crate) fn assign_first_authors(&mut self) {
        let (config, subtasks) = (self.run.config.clone(), &self.run.subtasks);
        let known =
            || subtasks.values().filter_map(|subtask| subtask.agent.as_ref().or(subtask.definition.agent.as_ref()));
        let mut loads: Vec<_> =
            config.agents.iter().map(|agent| (agent, known().filter(|&name| *name == agent.name).count())).collect();
        for number in subtasks.ids_where(|subtask| subtask.agent.is_none()) {
            let planned = self.run.subtasks[number].definition.clone();
            self.run.subtasks[number].agent = planned.agent.clone().or_else(|| {
                let eligible = loads.iter_mut().filter(|(agent, _)| agent.roles.contains(&planned.role));
                let (agent, load) = eligible.min_by_key(|(_, load)| *load)?;
                *load += 1;
                Some(agent.name.clone())
            });
        }
    }

    /// Settles who revises the implicated subtasks, and in which conversation.
    ///
    /// None, with nothing changed, when the same authors would be sent back with nothing to go on.
    pub(crate) fn choose_authors(
        &mut self,
        findings: &[DirectiveId],
        implicated: &BTreeSet<SubtaskNo>,
    ) -> Option<PendingDecision> {
        let run = &*self.run;
        // One that failed, or never got to start, has no work to reject and no conversation to continue.
        let has_work = |n: &SubtaskNo| run.subtasks[*n].work.is_some() && !run.subtasks[*n].given_up;
        let authored: Vec<_> = implicated.iter().copied().filter(has_work).collect();
        if !authored.is_empty()
            && !run.repeats_a_rejected_tree()
            && authored.iter().all(|&n| self.has_live_conversation(n))
        {
            return Some(PendingDecision::new(
                Direction::InPlaceSteer,
                "resumable: each author continues its conversation".into(),
            ));
        }

        let findings: Vec<_> = findings.iter().map(|&id| &run.directives[id]).collect();
        let rejections = findings.iter().filter(|finding| finding.is_rejection());
        // A card can open between a hand-over and its first turn. The work is then not the new author's to answer for.
        let is_its_authors =
            |n: &SubtaskNo| run.subtasks[*n].work.as_ref().map(|work| &work.author) == run.subtasks[*n].agent.as_ref();
        let rejected: BTreeSet<_> = rejections
            .flat_map(|finding| &finding.implicated)
            .copied()
            .filter(has_work)
            .filter(is_its_authors)
            .collect();
        let successors: Option<Vec<_>> = rejected.iter().map(|&n| Some((n, run.next_author(n)?))).collect();
        let has_context =
            findings.iter().any(|finding| !finding.feedback.is_blank()) || run.state.round > Some(RoundNo(1));
        let (rationale, successors) = match successors {
            Some(_) if rejected.is_empty() => ("guidance: each author starts a new conversation", Vec::new()),
            Some(all) => ("strict_lockout: another agent takes over the work and the feedback", all),
            None if has_context => {
                ("single_eligible_agent: nobody can take over, so each author starts afresh", Vec::new())
            }
            None => return None,
        };

        implicated.iter().for_each(|&number| self.run.subtasks[number].conversation = None);
        let mut pending = PendingDecision::new(Direction::DispatchFresh, rationale.into());
        for (number, successor) in successors {
            let subtask = &mut self.run.subtasks[number];
            subtask.locked_out.extend(subtask.agent.clone());
            pending.rotations.extend(self.hand_over(number, successor));
        }
        Some(pending)
    }

    pub(crate) fn hand_over(&mut self, number: SubtaskNo, successor: AgentName) -> Option<Rotation> {
        let subtask_id = self.run.definition(number).id.clone();
        let subtask = &mut self.run.subtasks[number];
        let rotated_from = subtask.agent.replace(successor.clone())?;
        Some(Rotation {
            subtask_id,
            rotated_from,
            rotated_to: successor,
            locked_out_roster: subtask.locked_out.clone(),
        })
    }
}

impl Run {
    /// The next eligible agent after the author, round the roster, that is not locked out of the subtask.
    pub(crate) fn next_author(&self, number: SubtaskNo) -> Option<AgentName> {
        let (subtask, roster) = (&self.subtasks[number], &self.config.agents);
        let place = roster.iter().position(|agent| Some(&agent.name) == subtask.agent.as_ref())?;
        let mut others = roster[place + 1..].iter().chain(&roster[..place]);
        let role = &self.definition(number).role;
        others
            .find(|agent| agent.roles.contains(role) && !subtask.locked_out.contains(&agent.name))
            .map(|a| a.name.clone())
    }

    fn repeats_a_rejected_tree(&self) -> bool {
        let mut earlier = self.rounds.iter().filter(|&(number, _)| Some(number) != self.state.round);
        earlier.any(|(_, round)| round.rejected && Some(round.tree) == self.tree())
    }
}
