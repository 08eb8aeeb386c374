//! A pool whose merge worker has a forge, and a person with a clone of its repository.

use std::cell::RefCell;

use super::relay::Relay;
use super::*;

/// `a` writes the first line of `shared.txt`, and `b` adds a second. A revision adds to the subtask's own file.
const AUTHOR: &str = r#"cat > "$SHARED/prompt-$RECONVENE_SUBTASK-$RECONVENE_TURN"; env > "$SHARED/env"
    if [ $RECONVENE_TURN = 1 ]; then echo "$RECONVENE_SUBTASK" >> shared.txt; else echo $RECONVENE_TURN >> $RECONVENE_SUBTASK.txt; fi
    sed -i '/^[<=>|]\{7\}/d' *.txt
    echo "Turn $RECONVENE_TURN is done, @reviewer. Fixes #1""#;

pub struct Team<F> {
    merge: RefCell<Option<Worker>>,
    pub forge: F,
    pub world: World,
    pub clone: Repo,
    pub relay: Relay,
    kills: bool,
}

impl<F: TestForge> Team<F> {
    /// With `kills`, the merge worker dies after each of its writes to the forge.
    pub fn new(kills: bool) -> Self {
        let world = World::with_worker(&["--roles=coordinator,turn,assemble,gate,web", "--lease=2s"]);
        let (forge, clone) = (F::new(&world), Repo::at(world.folder(), "clone"));
        world.repo.git(&["clone", "--quiet", &forge.repo_url(), clone.address()]);
        let team = Self { merge: RefCell::default(), relay: Relay::before(&forge.flag()), forge, world, clone, kills };
        team.restart();
        team
    }

    pub fn restart(&self) {
        self.relay.ambush.lock().unwrap().victim = None;
        self.merge.take();
        let mut command = self.world.worker_command("merge");
        command.args(["--roles=merge", "--lease=2s", "--forge-poll=200ms", "--public-url=https://pool.example"]);
        command
            .args(["--forge", &self.relay.through(&self.forge.flag())])
            .env("RECONVENE_FORGE_TOKEN", self.forge.token());
        let worker = self.world.start(&mut command);
        self.relay.ambush.lock().unwrap().victim = self.kills.then(|| worker.pid());
        self.merge.replace(Some(worker));
    }

    pub fn submit_to(&self, repo: &str) -> Run<'_> {
        let (repo, deliver) = (format!("repo = {repo:?}\n"), "[delivery]\ndeliver = 'pull-request'");
        let run =
            self.world.submit(&[&repo, &subtasks("a b:a c:b"), &agent("one", AUTHOR, ""), &tests("true"), deliver]);
        run.card("gates_passed");
        run
    }

    pub fn submit(&self) -> Run<'_> {
        self.submit_to(&self.relay.through(&self.forge.repo_url()))
    }

    /// Gives the run once it has this status. A worker that is killed meanwhile is started again.
    #[track_caller]
    pub fn until(&self, run: &Run, status: &str) -> Value {
        let started = std::time::Instant::now();
        eventually(status, || {
            if self.kills && self.relay.ambush.lock().unwrap().victim.is_none() {
                self.restart();
            }
            let shown = run.status();
            let is_stuck = shown["review_reason"] == "merge_blocked" || started.elapsed() > PATIENCE * 9 / 10;
            assert!(!is_stuck, "{}\n{}", run.timeline(), shown["waiting"]);
            (shown["status"] == status).then_some(shown)
        })
    }

    /// Gives the branch's head.
    #[track_caller]
    pub fn approve(&self, run: &Run) -> String {
        self.relay.ambush.lock().unwrap().sprung.clear();
        run.cli("approve", &["--yes"]).ok();
        self.until(run, "in_pull_request");
        self.switch_to(&format!("reconvene/{}", run.id))
    }

    /// Gives its tip on the forge.
    pub fn switch_to(&self, branch: &str) -> String {
        self.clone.git(&["fetch", "--quiet"]);
        self.clone.git(&["switch", "--quiet", "--force-create", branch, &format!("origin/{branch}")]);
        self.clone.git(&["rev-parse", "HEAD"])
    }

    pub fn push_to(&self, branch: &str, path: &str, contents: &str) -> String {
        self.switch_to(branch);
        self.clone.commit(&[(path, contents)]);
        self.clone.git(&["push", "--quiet", "origin", branch]);
        self.clone.git(&["rev-parse", "HEAD"])
    }
}
