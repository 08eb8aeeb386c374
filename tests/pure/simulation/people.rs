//! People and other systems, acting at any moment and not always sensibly.

use reconvene::plan::{Deliver, SubtaskId};
use reconvene::run::*;

use super::Simulation;
use super::workers::PROSE;
use crate::pure::world::fixtures::*;

impl Simulation {
    pub fn answer_card(&mut self) {
        if self.chance(20) {
            let round = self.some_round().filter(|_| self.chance(30));
            self.send(Input::StartPreview { round });
        }
        if self.chance(5) {
            self.send(Input::StopPreview);
        }
        let reason = self.world.run.state.card().map(|card| card.reason);
        match self.rng.u8(..40) {
            roll if roll < 25 && reason == Some(CardReason::Question) => self.answer(),
            roll if roll < 25 && reason == Some(CardReason::PlanReview) => self.start_plan(),
            0 => self.send_review(Review { declined: true, ..Review::default() }),
            1..14 => self.approve(),
            14..24 => {
                let review = request_for_changes(&self.hints());
                let subtask_ids = self.some_subtask(25).into_iter().collect();
                self.send_review(Review { subtask_ids, ..review });
            }
            24..32 => self.send_steer(Verb::Retry),
            32..35 => self.send_steer(Verb::Amend),
            _ if self.mail.is_empty() => self.send_signal(),
            _ => self.work(),
        }
    }

    pub fn meddle(&mut self) {
        match self.rng.u8(..60) {
            0 => self.send_steer(Verb::Stop),
            1..4 => self.send_steer(Verb::Send),
            4..12 => self.send_steer(Verb::Amend),
            12..22 => self.send_steer(Verb::Redirect),
            22..26 => self.answer_card(),
            26..28 => self.send(Input::Start),
            _ => self.send_signal(),
        }
    }

    pub fn some_subtask(&mut self, percent: u8) -> Option<SubtaskId> {
        let place = self.rng.choice(0..self.world.run.subtasks.len());
        match self.chance(percent) {
            true if self.chance(3) => "unknown".parse().ok(),
            true => Some(self.world.run.definition(SubtaskNo::from_index(place?)).id.clone()),
            false => None,
        }
    }

    pub fn some_round(&mut self) -> Option<RoundNo> {
        self.rng.choice(0..self.world.run.rounds.len()).map(RoundNo::from_index)
    }

    /// Mostly as the card asks: its tree, and exactly its risks.
    fn approve(&mut self) {
        let round = self.some_round().filter(|_| self.chance(25));
        let Some(number) = round.or(self.world.run.state.round) else { return self.send_steer(Verb::Retry) };
        let looked_at = self.some_round().filter(|_| self.chance(10)).unwrap_or(number);
        let mut risks: Vec<_> = self.world.run.risks(number).iter().map(|risk| risk.kind).collect();
        risks.retain(|_| self.chance(90));
        let deliver = self.chance(10).then_some(Deliver::Branch);
        self.send_review(Review { round, deliver, ..approval(self.world.run.rounds[looked_at].tree, &risks) });
    }

    fn send_review(&mut self, review: Review) {
        self.send(Input::Review { review: review.try_into().unwrap(), sender: person() });
    }

    fn send_steer(&mut self, verb: Verb) {
        let targeted = if matches!(verb, Verb::Retry | Verb::Stop) { 15 } else { 60 };
        let steer = Steer { subtask_id: self.some_subtask(targeted), ..steer(verb, None) };
        self.send(Input::Steer { steer, sender: person() });
    }

    fn send_signal(&mut self) {
        let severity =
            self.pick(&[Severity::Advisory, Severity::RequestChanges, Severity::RequestChanges, Severity::Blocking]);
        let round = self.some_round().filter(|_| self.chance(50));
        let signal = Signal {
            subtask_ids: self.some_subtask(40).into_iter().collect(),
            target_files: finding(Verdict::Pass, "", &self.hints()).target_files,
            tree_hash: round.map(|round| self.world.run.rounds[round].tree.to_string().into()),
            ..signal(self.pick(Source::ALL), severity, self.pick(&PROSE))
        };
        self.send(Input::Signal { signal, sender: machine() });
    }
}
