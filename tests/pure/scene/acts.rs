//! What workers and people do in a scene. A job is named by its subtask or its gate, or else by what it does.

use chrono::Duration;
use reconvene::run::*;

use super::Scene;
use crate::pure::world::fixtures::*;
use crate::pure::world::git::{ABSENT, Git};
use crate::pure::world::suite::{Tests, tested};

const ON_THE_BASE: CheckReason = CheckReason::Experiment(Variation::BASE);

impl Scene {
    /// The attempt that is running, which this starts if none is.
    pub fn claim(&mut self, subject: &str) -> Attempt {
        self.claim_job(self.job(subject))
    }

    pub fn claim_job(&mut self, job: JobId) -> Attempt {
        self.world.tell(Input::Claim { job });
        let attempt = Attempt { job, number: self.world.run.jobs[job].attempt };
        assert!(self.world.run.is_current(attempt), "job {job} cannot be claimed");
        attempt
    }

    pub fn report(&mut self, attempt: Attempt, result: impl Report) -> Answer {
        let outcome = result.of(self.world.run.task(attempt.job));
        self.world.tell(Input::Finish { attempt, outcome, usage: Usage::default() })
    }

    pub fn finish(&mut self, subject: &str, result: impl Report) {
        let attempt = self.claim(subject);
        self.report(attempt, result);
    }

    pub fn lose(&mut self, subject: &str) {
        let attempt = self.claim(subject);
        self.world.tell(Input::Lose { attempt });
    }

    /// The job is rate limited for this many hours.
    pub fn limit(&mut self, subject: &str, hours: i64) {
        let pause = Pause { reason: "a usage limit".into(), until: self.world.now + Duration::hours(hours) };
        self.finish(subject, Outcome::RateLimited { pause, draft: None });
    }

    pub fn wait_hours(&mut self, hours: i64) {
        self.world.now += Duration::hours(hours);
    }

    pub fn edit(&mut self, subtask: &str, edit: impl FnOnce(&mut Git, TreeId) -> TreeId) {
        let outcome = self.world.worked(&self.turn(subtask), edit);
        self.finish(subtask, outcome);
    }

    pub fn write(&mut self, subtask: &str, paths: &[&str]) {
        self.edit(subtask, |git, tree| paths.iter().fold(tree, |tree, path| git.touch(tree, path)));
    }

    /// The subtask changes its own file: `src/a.rs` for `a`.
    pub fn work(&mut self, subtask: &str) {
        self.work_for(subtask, Usage::default());
    }

    pub fn work_for(&mut self, subtask: &str, usage: Usage) {
        let outcome = self.world.worked(&self.turn(subtask), |git, tree| git.touch(tree, &format!("src/{subtask}.rs")));
        let attempt = self.claim(subtask);
        let outcome = outcome.of(self.world.run.task(attempt.job));
        self.world.tell(Input::Finish { attempt, outcome, usage });
    }

    /// It changes its own file, and ends with a question.
    pub fn put_question(&mut self, subtask: &str, question: &str) {
        let worked = self.world.worked(&self.turn(subtask), |git, tree| git.touch(tree, &format!("src/{subtask}.rs")));
        let TurnResult::Worked { saved, host, .. } = worked else { panic!("a conflict") };
        self.finish(
            subtask,
            TurnResult::Asked { question: question.into(), dispute: None, draft: Some(saved.span), host },
        );
    }

    /// It changes nothing, and disagrees.
    pub fn dispute(&mut self, subtask: &str, reasons: &str) {
        let worked = self.world.worked(&self.turn(subtask), |_, tree| tree);
        let TurnResult::Worked { saved, summary, host, .. } = worked else { panic!("a conflict") };
        self.finish(subtask, TurnResult::Worked { saved, summary, dispute: Some(reasons.into()), host });
    }

    pub fn add(&mut self, id: &str, depends_on: &[&str]) -> Result<Answer, RefusalKind> {
        self.send_steer(Steer { depends_on: subtask(id, depends_on).depends_on, ..steer(Verb::Add, Some(id)) })
    }

    pub fn dismiss(&mut self, finding: u32) -> Result<Answer, RefusalKind> {
        self.send_steer(Steer { finding: Some(DirectiveId(finding)), ..steer(Verb::Dismiss, None) })
    }

    /// A person commits a change to this file, and the round that follows is at its gates.
    pub fn push(&mut self, path: &str) {
        self.send_steer(push(self.tree(), 1)).unwrap();
        let id = self.working().remove(0);
        let JobSpec::Apply(commit) = self.spec(&id) else { panic!("not a commit") };
        let saved = self.world.applied(&commit, path);
        self.finish(&id, saved);
        self.assemble();
    }

    pub fn fail_turns(&mut self, subtask: &str, times: usize) {
        (0..times).for_each(|_| self.finish(subtask, failed(FailureReason::ExitStatus)));
    }

    /// Every turn that is or becomes due, and then the assembly.
    pub fn work_all(&mut self) {
        while let Some(subtask) = self.working().first() {
            self.work(subtask);
        }
        self.assemble();
    }

    pub fn assemble(&mut self) {
        let JobSpec::Assemble(assembly) = self.spec("assemble") else { panic!("not an assembly") };
        let outcome = self.world.assembled(&assembly);
        self.finish("assemble", outcome);
    }

    pub fn judge(&mut self, gate: &str, finding: Finding) {
        self.finish(gate, finding);
    }

    /// The gates that are still out pass, and any decision that follows is taken.
    pub fn pass_all(&mut self) {
        let is_check = |job: &Job| job.is_open() && matches!(*job.spec, JobSpec::Check(_));
        while let Some(&job) = self.world.run.jobs.ids_where(is_check).first() {
            let attempt = self.claim_job(job);
            self.report(attempt, finding(Verdict::Pass, "", &[]));
        }
        if self.world.run.state.stage() == Stage::Steering {
            self.decide();
        }
    }

    /// This gate gives the finding, the others pass, and the round is decided.
    pub fn conclude(&mut self, gate: &str, finding: Finding) {
        self.judge(gate, finding);
        self.pass_all();
    }

    /// The gate `tests` runs, with all its experiments. It fails, with no hint, on the trees that `fails` picks.
    pub fn run_tests(&mut self, fails: impl Fn(&Git, TreeId) -> bool) {
        while self.jobs().iter().any(|subject| subject == "tests") {
            let JobSpec::Check(check) = self.spec("tests") else { panic!("not a gate's job") };
            let tree = self.world.checked_tree(&check).expect("a conflict");
            let verdict = if fails(&self.world.git, tree) { Verdict::RequestChanges } else { Verdict::Pass };
            self.judge("tests", finding(verdict, "1 failed", &[]));
        }
        self.pass_all();
    }

    /// The same for a gate with single results. `tests` is told which files a tree has, and gives the tests' statuses.
    pub fn run_suite(&mut self, mut tests: impl FnMut(&dyn Fn(&str) -> bool, &CheckReason) -> Tests) {
        while self.jobs().iter().any(|subject| subject == "tests") {
            let JobSpec::Check(check) = self.spec("tests") else { panic!("not a gate's job") };
            let (tree, git) = (self.world.checked_tree(&check).expect("a conflict"), &self.world.git);
            let base = tests(&|path| git.read(git.tree_of(check.base), path) != ABSENT, &ON_THE_BASE);
            let here = tests(&|path| git.read(tree, path) != ABSENT, &check.reason);
            self.judge("tests", tested(&self.world.run, &check, here, base));
        }
        self.pass_all();
    }

    /// The tests fail wherever all the files of any one of these groups are, as in `"src/a.rs src/b.rs"`.
    pub fn fail_with(&mut self, groups: &[&str]) {
        self.run_tests(|git, tree| groups.iter().any(|it| it.split(' ').all(|path| git.read(tree, path) != ABSENT)));
    }

    /// The gate `review` asks for changes to these files.
    pub fn reject(&mut self, files: &[&str]) {
        self.conclude("review", finding(Verdict::RequestChanges, "It is wrong.", files));
    }

    /// So many rounds are rejected and revised. The next is then at its gates.
    pub fn revise(&mut self, files: &[&str], times: usize) {
        for _ in 0..times {
            self.reject(files);
            self.work_all();
        }
    }

    pub fn decide(&mut self) {
        self.world.tell(Input::Decide { job: self.job("steer") });
    }

    pub fn merge(&mut self) {
        let attempt = self.claim("merge");
        let outcome = self.world.merged(attempt);
        self.report(attempt, outcome);
    }

    fn ask(&mut self, input: Input) -> Result<Answer, RefusalKind> {
        self.world.apply(&input).map_err(|refusal| refusal.error)
    }

    pub fn signal(&mut self, signal: Signal) -> Result<Answer, RefusalKind> {
        self.ask(Input::Signal { signal, sender: machine() })
    }

    pub fn send_steer(&mut self, steer: Steer) -> Result<Answer, RefusalKind> {
        self.ask(Input::Steer { steer, sender: person() })
    }

    pub fn steer(&mut self, verb: Verb, subtask: Option<&str>) -> Result<Answer, RefusalKind> {
        self.send_steer(steer(verb, subtask))
    }

    pub fn review(&mut self, review: Review) -> Result<Answer, RefusalKind> {
        let review = CardDecision::try_from(review).map_err(|refusal| refusal.error)?;
        self.ask(Input::Review { review, sender: person() })
    }

    pub fn approve(&mut self, risks: &[RiskKind]) -> Result<Answer, RefusalKind> {
        self.review(approval(self.tree(), risks))
    }

    pub fn approve_round(&mut self, round: u32, risks: &[RiskKind]) -> Result<Answer, RefusalKind> {
        let round = RoundNo(round);
        self.review(Review { round: Some(round), ..approval(self.world.run.rounds[round].tree, risks) })
    }

    pub fn decline(&mut self) -> Result<Answer, RefusalKind> {
        self.review(Review { declined: true, ..Review::default() })
    }

    /// The request, and the decision on it.
    pub fn request_changes(&mut self, files: &[&str]) {
        self.review(request_for_changes(files)).unwrap();
        self.decide();
    }
}
