//! What happens to a pull request. News of it may be late, and is repeated.

use reconvene::run::*;

use super::Simulation;
use super::setup::FILES;
use crate::pure::world::fixtures::*;

impl Simulation {
    pub fn poll_the_forge(&mut self) {
        let Some(request) = self.world.run.state.pull_request.clone() else { return };
        let mut seen = self.world.sighting();
        match self.rng.u8(..30) {
            0 => return self.send(Input::PullRequest(RequestNews::Closed)),
            1..4 => return self.send(Input::PullRequest(RequestNews::Merged(request.head))),
            4..8 if self.world.run.subtasks.len() < 14 => seen.branch = self.world.branch_move(),
            8..12 => {
                let path = self.pick(&FILES);
                self.world.git.move_target(path);
                seen.conflict = Some((self.world.git.tip(), vec![RepoPath::from_bytes(path.as_bytes())]));
            }
            _ => {}
        }
        let own = request.heard.iter().filter(|id| id.starts_with("re "));
        seen.remarks.extend(own.map(|id| remark(id, None)));
        if self.chance(40) {
            let owner = self.rng.choice(self.world.run.live_subtasks().collect::<Vec<_>>()).filter(|_| self.chance(70));
            seen.remarks.push(remark(self.pick(&["1", "2", "3", "4"]), owner));
        }
        if self.chance(50) {
            seen.checks.push(failed_check(self.pick(&["ci", "docs"]), self.chance(25)));
        }
        self.send(Input::PullRequest(RequestNews::Open(seen)));
    }

    /// What a delivery may find instead of the request as it left it.
    pub fn overtake(&mut self) -> Option<RequestNews> {
        let head = self.world.run.state.pull_request.as_ref()?.head;
        match self.rng.u8(..20) {
            0 => Some(RequestNews::Closed),
            1 => Some(RequestNews::Merged(head)),
            2..4 => Some(RequestNews::Open(Sighting { branch: self.world.branch_move(), ..Sighting::default() })),
            _ => None,
        }
    }
}
