//! Runs whose right outcome is known beforehand, and the bare repository that they are for.

use uuid::Uuid;

use crate::harness::*;

pub struct Origin {
    pub repo: Repo,
    pub targets: Vec<String>,
}

impl Origin {
    pub fn new(world: &World, targets: usize) -> Self {
        let repo = Repo::at(world.folder(), "origin.git");
        world.repo.git(&["clone", "--bare", ".", repo.address()]);
        repo.git(&["config", "receive.autogc", "false"]);
        repo.git(&["config", "core.logAllRefUpdates", "true"]);
        let targets: Vec<_> = (0..targets).map(|number| format!("target-{number}")).collect();
        targets.iter().for_each(|target| drop(repo.git(&["branch", target, "main"])));
        Self { repo, targets }
    }
}

#[derive(Clone, Debug)]
pub struct Order {
    pub id: Uuid,
    pub target: String,
    /// `b` depends on `a`.
    pub subtasks: &'static [&'static str],
    /// The gate rejects the first round.
    pub is_revised: bool,
    pub is_resumable: bool,
    /// At the card, before the decision, the user sends one note.
    pub has_note: bool,
    /// Or else declined.
    pub is_approved: bool,
    /// How long a turn takes, beyond its work.
    pub pause_ms: u32,
}

impl Order {
    /// One subtask, one round, approved.
    pub fn plain(origin: &Origin) -> Self {
        Self {
            id: Uuid::new_v4(),
            target: origin.targets[0].clone(),
            subtasks: &["a"],
            is_revised: false,
            is_resumable: false,
            has_note: false,
            is_approved: true,
            pause_ms: 0,
        }
    }

    pub fn random(origin: &Origin, random: &mut fastrand::Rng) -> Self {
        Self {
            id: Uuid::new_v4(),
            target: random.choice(&origin.targets).unwrap().clone(),
            subtasks: if random.u8(..5) == 0 { &["a", "b"] } else { &["a"] },
            is_revised: random.u8(..3) == 0,
            is_resumable: random.bool(),
            has_note: random.u8(..4) == 0,
            is_approved: random.u8(..5) > 0,
            pause_ms: random.u32(..800),
        }
    }

    /// The files that a delivery adds. A second one is written only by an author whose prompt has the feedback.
    pub fn files(&self) -> Vec<String> {
        let rounds = &["first", "second"][..=usize::from(self.is_revised)];
        self.subtasks
            .iter()
            .flat_map(|it| rounds.iter().map(move |round| format!("{}-{it}-{round}", self.id)))
            .collect()
    }

    pub fn subjects(&self) -> Vec<String> {
        self.subtasks.iter().map(|subtask| format!("{} {subtask}", self.id)).collect()
    }

    /// Every author leaves a process running, for the sandbox to end.
    pub fn plan(&self, world: &World, origin: &Origin) -> Value {
        let (id, name, pause) = (self.id, world.shared("lingering"), f64::from(self.pause_ms) / 1e3);
        let state = if self.is_revised { "unfinished" } else { "finished" };
        let author = format!(
            "(sleep 600; : {name:?}) &\n\
             if grep -q 'Finding 42'; then round=second; else round=first; fi\n\
             sleep {pause}; echo {id} {state} > {id}-$RECONVENE_SUBTASK-$round"
        );
        // It is the same for every run, so that they can share a batch.
        // Prompts quote it, so it must not hold the words that it prints.
        let gate = format!(
            "git rev-parse 'HEAD^{{tree}}' >> {:?}\n\
             for file in $(grep -ls unfinished *-a-first); do test -s ${{file%first}}second && continue\n\
             printf '%s\\n' \"Finding $((6 * 7))\" 'VERDICT: PASS' \"TARGET_FILES: $file\"; exit 1; done",
            world.shared("gated")
        );
        let subtask = |(place, title)| json!({ "id": self.subtasks[place], "title": title, "prompt": "Do it.", "depends_on": self.subtasks[..place] });
        json!({
            "goal": "A goal",
            "repo": origin.repo.address(),
            "target": self.target,
            "subtasks": self.subjects().into_iter().enumerate().map(subtask).collect::<Value>(),
            "agents": [{ "name": "one", "command": author, "resumable": self.is_resumable }],
            "gates": [{ "name": "tests", "kind": "build-test", "command": gate }],
        })
    }
}
