//! Many runs for one target, through its merge queue. Leaders die at every step, and the target moves under them.

use std::collections::HashSet;

use fastrand::Rng;
use reconvene::run::*;
use uuid::Uuid;

use crate::pure::scene::{Scene, plan};
use crate::pure::world::World;
use crate::pure::world::fixtures::*;
use crate::pure::world::git::{ABSENT, Git};
use crate::pure::world::suite::{Tests, tested};

/// Runs that are bad fail once the target has this file.
const TRIGGER: &str = "NEWS";

struct Queue {
    rng: Rng,
    /// Each run borrows it in turn.
    git: Git,
    runs: Vec<Scene>,
    bad: Vec<bool>,
    has_single_results: bool,
    gates: Vec<&'static str>,
    /// In per cent.
    trouble: u8,
    /// By a whole command, with no failure but the target's.
    passed: HashSet<(String, TreeId)>,
    landed: HashSet<usize>,
}

fn file(run: usize) -> String {
    format!("src/r{run}.rs")
}

impl Queue {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let bad: Vec<_> = (0..rng.usize(2..=20)).map(|_| rng.u8(..8) == 0).collect();
        let (has_single_results, trouble) = (rng.bool(), rng.choice([0, 0, 5, 20]).unwrap());
        let (git, gates) = (Git::with_files(&["README.md"]), ["tests", "lint"][..rng.usize(1..=2)].to_vec());
        let (runs, passed, landed) = Default::default();
        let mut queue = Self { rng, git, runs, bad, has_single_results, gates, trouble, passed, landed };
        for place in 0..queue.bad.len() {
            let draft = plan("a").gates(&queue.gates);
            queue.runs.push(Scene { world: World::start(draft.plan, draft.config, Git::default()) });
            let (own, shares) = (file(place), queue.rng.u8(..8) == 0);
            queue.with(place, |run| {
                run.finish("prepare", run.world.prepared());
                run.write("a", &[&own, "README.md"][..=usize::from(shares)]);
                run.assemble();
                run.pass_all();
            });
            let tree = queue.runs[place].tree();
            queue.passed.extend(queue.gates.iter().map(|gate| (gate.to_string(), tree)));
        }
        queue
    }

    fn with<T>(&mut self, place: usize, act: impl FnOnce(&mut Scene) -> T) -> T {
        let run = &mut self.runs[place];
        std::mem::swap(&mut self.git, &mut run.world.git);
        let result = act(run);
        std::mem::swap(&mut self.git, &mut run.world.git);
        result
    }

    fn is_troubled(&mut self) -> bool {
        self.rng.u8(..100) < self.trouble
    }

    fn run(&self, place: usize) -> &Run {
        &self.runs[place].world.run
    }

    fn in_line(&self) -> Vec<usize> {
        let mut line: Vec<_> =
            (0..self.runs.len()).filter(|&it| self.run(it).state.landing_since().is_some()).collect();
        line.sort_by_key(|&it| self.run(it).state.landing_since());
        line
    }

    fn play(&mut self) {
        let mut waiting: Vec<_> = (0..self.runs.len()).collect();
        self.rng.shuffle(&mut waiting);
        self.git.move_target(TRIGGER);
        for moment in 1..2_000 {
            match (self.in_line().first(), waiting.last()) {
                (None, None) => return self.check_rest(),
                (head, Some(&next)) if head.is_none() || self.rng.u8(..4) > 0 => {
                    waiting.pop();
                    self.runs[next].world.now += chrono::Duration::hours(moment);
                    self.with(next, |run| run.approve(&[]).unwrap());
                }
                (_, _) if self.is_troubled() && self.rng.u8(..4) == 0 => self.git.move_target("CHANGES"),
                (head, _) => self.serve(*head.unwrap()),
            }
        }
        panic!("the queue does not empty");
    }

    fn serve(&mut self, head: usize) {
        let job = self.rng.choice(self.run(head).open_jobs()).expect("promise 1: the head has no job");
        let attempt = self.with(head, |run| run.claim_job(job));
        let outcome = match self.run(head).task(job) {
            Some(Task::Check(check)) => Some(Outcome::Checked(check.clone(), self.gate(head, &check))),
            Some(Task::Merge(_)) if self.is_troubled() && self.rng.u8(..4) == 0 => {
                Some(failed(FailureReason::WorkerError))
            }
            Some(Task::Merge(approval)) => self.merge(head, attempt, &approval).map(|it| Outcome::Merge(approval, it)),
            other => panic!("{other:?} in a delivery"),
        };
        match outcome {
            Some(outcome) => self.with(head, |run| run.report(attempt, outcome)),
            None => self.with(head, |run| run.world.tell(Input::Lose { attempt })),
        };
    }

    fn suite(&self, tree: TreeId) -> Tests {
        let has = |path: &str| self.git.read(tree, path) != ABSENT;
        let status = |run| if self.bad[run] && has(TRIGGER) { TestStatus::Failed } else { TestStatus::Passed };
        (0..self.runs.len()).filter(|&run| has(&file(run))).map(|run| (file(run), status(run), String::new())).collect()
    }

    fn gate(&mut self, head: usize, check: &Check) -> Finding {
        let name = self.run(head).gate(check.gate).name.to_string();
        let mut here = if name == "tests" { self.suite(check.tree) } else { Vec::new() };
        if self.is_troubled() && self.rng.bool() {
            here.push(("flaky".to_owned(), TestStatus::Failed, String::new()));
        }
        let found = tested(self.run(head), check, here, self.suite(self.git.tree_of(check.base)));
        if found.verdict == Verdict::Pass && !check.reason.is_narrowed() {
            self.passed.insert((name, check.tree));
        }
        Finding { tests: found.tests.clone().filter(|_| self.has_single_results), ..found }
    }

    fn carry(&mut self, place: usize, onto: TreeId) -> (TreeId, Vec<RepoPath>) {
        let &Round { base, tree, .. } = self.run(place).round().unwrap();
        self.git.carry(onto, Span { base: self.git.tree_of(base), tree })
    }

    fn delivery_of(&self, place: usize) -> Option<CommitId> {
        self.run(place).state.approval()?.candidates.iter().copied().find(|it| self.git.target.contains(it))
    }

    /// None if its worker dies on the way.
    fn merge(&mut self, head: usize, attempt: Attempt, approval: &Approval) -> Option<MergeResult> {
        let (tip, delivered) = (self.git.tip(), |commit| MergeResult::Delivered { commit, pull_request_url: None });
        if let Some(commit) = self.delivery_of(head) {
            return Some(delivered(commit));
        }
        if tip != approval.base {
            return Some(self.gather(head, tip));
        }
        let own = self.git.commit(approval.tree, tip);
        self.with(head, |run| run.world.tell(Input::Candidate { attempt, commit: own }));
        let (batch, mut commits) = (approval.batch(), vec![(head, own)]);
        let landing = batch.map_or(&[][..], Batch::landing);
        for member in landing {
            let commit = self.git.commit(member.tree, commits[commits.len() - 1].1);
            assert_eq!(self.tell(member, BatchNews::Candidate(self.run(head).id, commit))?, Answer::Done);
            commits.push((member.run.0.as_u128() as usize, commit));
        }
        self.push(&commits);
        if let Some(suspect) = batch.and_then(Batch::suspect) {
            self.tell(suspect, BatchNews::Suspected(suspect.tree))?;
        }
        for (member, &(_, commit)) in landing.iter().zip(&commits[1..]) {
            self.tell(member, BatchNews::Landed(commit))?;
        }
        Some(delivered(own))
    }

    fn tell(&mut self, member: &Member, news: BatchNews) -> Option<Answer> {
        let dies = self.is_troubled() && self.rng.u8(..4) == 0;
        let input = Input::Batch { approved_at: member.approved_at, news };
        (!dies).then(|| self.with(member.run.0.as_u128() as usize, |run| run.world.tell(input)))
    }

    fn gather(&mut self, head: usize, tip: CommitId) -> MergeResult {
        let (tree, paths) = self.carry(head, self.git.tree_of(tip));
        if !paths.is_empty() {
            return MergeResult::Conflicted { tip, paths };
        }
        let mut followers: Vec<Member> = Vec::new();
        for place in self.in_line().into_iter().skip(1).take(MOST_IN_A_BATCH - 1) {
            let member = self.run(place).as_a_follower_of(self.run(head)).filter(|_| self.run(head).may_lead());
            let Some(member) = member else { break };
            let (tree, paths) = self.carry(place, followers.last().map_or(tree, |last| last.tree));
            if paths.is_empty() && self.delivery_of(place).is_none() {
                followers.push(Member { run: RunId(Uuid::from_u128(place as u128)), tree, ..member });
            }
        }
        let by_the_queue =
            self.runs.iter().any(|run| run.world.run.state.approval().is_some_and(|it| it.candidates.contains(&tip)));
        MergeResult::Carried { tip, tree, by_the_queue, followers }
    }

    fn push(&mut self, commits: &[(usize, CommitId)]) {
        for &(place, commit) in commits {
            assert!(self.run(place).state.landing_since().is_some(), "run {place} lands unapproved");
            assert!(self.landed.insert(place), "run {place} lands twice");
            assert_eq!(
                self.carry(place, self.git.tree_of(self.git.tip())),
                (self.git.tree_of(commit), Vec::new()),
                "promise 8"
            );
            self.git.target.push(commit);
        }
        let tree = self.git.tree_of(self.git.tip());
        assert!(self.gates.iter().all(|gate| self.passed.contains(&(gate.to_string(), tree))), "an ungated tip");
    }

    fn check_rest(&self) {
        for (place, scene) in self.runs.iter().enumerate() {
            let (has_landed, is_blocked) =
                (self.landed.contains(&place), scene.view().summary.review_reason == Some(CardReason::MergeBlocked));
            assert!(
                is_blocked || has_landed == (scene.status() == RunStatus::Completed),
                "run {place} misreports its landing"
            );
            assert!(!(has_landed && self.bad[place]), "the target is red");
            let may_conflict = scene.world.run.rounds[RoundNo(1)].files().count() > 1;
            assert!(
                has_landed || self.bad[place] || may_conflict || self.trouble > 0,
                "run {place} was held up by another"
            );
        }
    }
}

#[test]
fn nothing_lands_twice_ungated_or_unapproved_and_a_bad_run_holds_no_other_up() {
    let (seeds, mut seen) = (crate::harness::seeds("QUEUE_SEEDS", 300), HashSet::new());
    for seed in seeds.clone() {
        let mut queue = Queue::new(seed);
        let played = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| queue.play()));
        assert!(played.is_ok(), "seed {seed} failed; QUEUE_SEEDS=1@{seed} repeats it");
        let checks = queue.runs.iter().flat_map(|run| &run.world.timeline).filter_map(|event| match event.kind {
            EventKind::BatchChecked { narrowed, passed, .. } => Some((narrowed, passed)),
            _ => None,
        });
        seen.extend(checks);
    }
    assert!(seeds.count() < 300 || seen.len() == 4, "only these kinds of a batch's check were reached: {seen:?}");
}
