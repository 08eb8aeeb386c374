//! People who answer authors and change the plan, at any moment and not always sensibly.

use reconvene::run::*;

use super::Simulation;
use crate::pure::world::fixtures::*;

/// Enough to be added again after a drop, and few enough to keep a seed quick.
const ADDED: [&str; 5] = ["a", "g", "h", "i", "j"];

impl Simulation {
    pub fn converse(&mut self) {
        match self.rng.u8(..12) {
            0..2 => self.answer(),
            2..5 => {
                let depends_on = [self.some_subtask(60), self.some_subtask(20)].into_iter().flatten().collect();
                let id = self.pick(&ADDED);
                self.say(Steer { depends_on, ..steer(Verb::Add, Some(id)) });
            }
            5..7 => {
                let drafted = self.rng.choice(&self.to_draft).map(|planned| planned.id.clone());
                let subtask_id = self.some_subtask(100).or(drafted);
                self.say(Steer { subtask_id, ..Steer::new(Verb::Drop) });
            }
            7..9 => {
                let reviewers = self.world.run.directives.ids_where(Directive::is_a_reviewers);
                let finding = self.rng.choice(reviewers).filter(|_| self.chance(90)).or(Some(DirectiveId(1)));
                self.say(Steer { finding, ..steer(Verb::Dismiss, None) });
            }
            9..11 if self.world.run.subtasks.len() < 14 => {
                let round = self.some_round().filter(|_| self.chance(25)).or(self.world.run.state.round);
                let tree = round.map_or(TreeId([0; 20]), |round| self.world.run.rounds[round].tree);
                let commits = self.rng.usize(1..=2);
                self.say(push(tree, commits));
            }
            _ => self.start_plan(),
        }
    }

    pub fn answer(&mut self) {
        let asking = self.rng.choice(self.world.run.questions()).map(|question| question.subtask_id);
        let subtask_id = if self.chance(80) { asking } else { self.some_subtask(50) };
        self.say(Steer { subtask_id, ..steer(Verb::Answer, None) });
    }

    pub fn start_plan(&mut self) {
        let kept = self.rng.usize(..=self.to_draft.len());
        let subtasks = self.chance(25).then(|| self.to_draft[..kept].to_vec());
        self.say(Steer { subtasks, ..Steer::new(Verb::Start) });
    }

    fn say(&mut self, steer: Steer) {
        self.send(Input::Steer { steer, sender: person() });
    }
}
