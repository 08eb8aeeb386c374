//! What the workers do with git, on the model.

use reconvene::plan::Deliver;
use reconvene::run::*;
use uuid::Uuid;

use super::World;
use super::fixtures::push;
use super::git::Git;

pub const HOST: HostId = HostId(Uuid::from_u128(1));

impl World {
    pub fn prepared(&self) -> Prepared {
        Prepared { base: self.git.tip(), target: "main".parse().unwrap(), config: self.config.clone(), git_dir: None }
    }

    /// The subtask's base, and its earlier work carried onto that.
    pub fn workspace(&mut self, turn: &TurnSpec) -> Result<Span, Vec<Conflict>> {
        let origin = turn.start.unwrap_or(self.git.tree_of(turn.root));
        let base = self.git.merge_layers(origin, &turn.layers, &self.run)?;
        let earlier = self.run.subtasks[turn.subtask].earlier_work();
        Ok(Span { base, tree: earlier.map_or(base, |earlier| self.git.carry(base, earlier).0) })
    }

    /// `edit` takes the workspace's tree to the tree that the agent leaves.
    pub fn worked(&mut self, turn: &TurnSpec, edit: impl FnOnce(&mut Git, TreeId) -> TreeId) -> TurnResult {
        match self.workspace(turn) {
            Ok(Span { base, tree }) => {
                let span = Span { base, tree: edit(&mut self.git, tree) };
                let saved = Saved::new(span, self.git.changed_files(span));
                TurnResult::Worked { saved, summary: "Done.".into(), dispute: None, host: HOST }
            }
            Err(conflicts) => TurnResult::Conflicted { conflicts },
        }
    }

    /// The person's commit changes this file.
    pub fn applied(&mut self, commit: &ApplySpec, path: &str) -> Saved {
        let span = Span { base: commit.onto, tree: self.git.touch(commit.onto, path) };
        Saved::new(span, self.git.changed_files(span))
    }

    pub fn assembled(&mut self, assembly: &AssembleSpec) -> Result<TreeId, Vec<Conflict>> {
        self.git.merge_layers(self.git.tree_of(assembly.base), &assembly.layers, &self.run)
    }

    /// The tree that a check runs on. None if an experiment's parts do not merge.
    pub fn checked_tree(&mut self, of: &Check) -> Option<TreeId> {
        let CheckReason::Experiment(variation) = &of.reason else { return Some(of.tree) };
        let (round, base) = (&self.run.rounds[of.round], self.git.tree_of(of.base));
        match variation {
            Variation::Again => Some(of.tree),
            Variation::Narrowed(subtasks) if *subtasks == round.changed() => Some(of.tree),
            Variation::Only(subtasks) | Variation::Narrowed(subtasks) => {
                let layers: Vec<_> = round.layers().filter(|layer| subtasks.contains(&layer.subtask)).collect();
                self.git.merge_layers(base, &layers, &self.run).ok()
            }
            Variation::Restored => {
                Some(self.run.protected_changes(round).keys().fold(of.tree, |tree, path| {
                    self.git.write(tree, path.as_str(), self.git.read(base, path.as_str()))
                }))
            }
        }
    }

    /// Nothing has happened to the pull request.
    pub fn sighting(&self) -> Sighting {
        Sighting { sequence: self.run.state.last_sequence, ..Sighting::default() }
    }

    /// A person has pushed one commit to its branch.
    pub fn branch_move(&mut self) -> Option<BranchMove> {
        let &PullRequest { head, tree, base, .. } = self.run.state.pull_request.as_deref()?;
        let (tree, commits) = (self.git.touch(tree, "NEWS"), push(tree, 1).commits);
        Some(BranchMove { head: self.git.commit(tree, head), tree, base, commits })
    }

    /// Pushes if it can, whatever then becomes of its report.
    pub fn merged(&mut self, attempt: Attempt) -> MergeResult {
        let approval = self.run.state.approval().cloned().expect("promise 8: a merge job with no approval");
        let delivered = |commit| MergeResult::Delivered { commit, pull_request_url: None };
        let (tip, commit) = (self.git.tip(), self.git.commit(approval.tree, approval.base));
        if approval.deliver == Deliver::PullRequest {
            self.ledger.check_push(&self.run, &mut self.git, approval.base, approval.tree);
            let open = self.run.state.pull_request.iter().flat_map(|request| &request.unanswered);
            let replies = open.map(|thread| format!("re {}", thread.comment).into()).collect();
            return MergeResult::Proposed { number: 1, url: "https://forge.example/1".into(), head: commit, replies };
        }
        if approval.deliver == Deliver::Branch {
            self.ledger.check_push(&self.run, &mut self.git, approval.base, approval.tree);
            return delivered(commit);
        }
        if let Some(&landed) = approval.candidates.iter().find(|candidate| self.git.target.contains(candidate)) {
            return delivered(landed);
        }
        assert!(!self.ledger.has_landed, "promise 3: a delivery was forgotten, and would be made twice");
        if tip != approval.base {
            let round = &self.run.rounds[approval.round];
            let approved = Span { base: self.git.tree_of(round.base), tree: round.tree };
            return match self.git.carry(self.git.tree_of(tip), approved) {
                (tree, paths) if paths.is_empty() => {
                    MergeResult::Carried { tip, tree, by_the_queue: false, followers: Vec::new() }
                }
                (_, paths) => MergeResult::Conflicted { tip, paths },
            };
        }
        assert_eq!(self.tell(Input::Candidate { attempt, commit }), Answer::Done);
        self.ledger.check_push(&self.run, &mut self.git, tip, approval.tree);
        self.ledger.has_landed = true;
        self.git.target.push(commit);
        delivered(commit)
    }
}
