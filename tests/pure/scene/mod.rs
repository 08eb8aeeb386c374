//! A run that a test plays by hand, with the user's verbs.

mod acts;
mod looks;

use reconvene::plan::*;

use super::world::World;
use super::world::fixtures::*;
use super::world::git::Git;

/// A run that has not started.
pub struct Draft {
    pub plan: Plan,
    pub config: Config,
    pub base_files: Vec<&'static str>,
}

pub struct Scene {
    pub world: World,
}

/// Subtasks with commas between them, each followed by those that it depends on: `"a, b after a, c after a b"`.
///
/// There is one author, `ann`, who can resume, and one `rubberduck` gate, `review`.
pub fn plan(subtasks: &str) -> Draft {
    let planned = |entry: &str| {
        let words: Vec<_> = entry.split_whitespace().filter(|&word| word != "after").collect();
        subtask(words[0], &words[1..])
    };
    let plan = Plan { goal: "A goal".into(), subtasks: subtasks.split(',').map(planned).collect(), ..Plan::default() };
    let draft = Draft { plan, config: Config::default(), base_files: vec!["README.md"] };
    draft.authors(&["ann"]).gates(&["review"])
}

impl Draft {
    pub fn authors(mut self, names: &[&str]) -> Self {
        self.config.agents = names.iter().map(|name| agent(name, &["code"], true)).collect();
        self.config.agents.push(agent(JUDGE, &[], false));
        self
    }

    /// Authors who cannot resume, so that every revision is a `dispatch_fresh`.
    pub fn forgetful(self, names: &[&str]) -> Self {
        self.authors(names).with(|draft| draft.config.agents.iter_mut().for_each(|it| it.resumable = Some(false)))
    }

    /// `review` is a `rubberduck` gate and `safety` a `rai` gate. Any other is a `build-test` gate.
    pub fn gates(mut self, names: &[&str]) -> Self {
        let kind = |name| match name {
            "review" => GateKind::Rubberduck,
            "safety" => GateKind::Rai,
            _ => GateKind::BuildTest,
        };
        self.config.gates = names.iter().map(|name| gate(name, kind(name))).collect();
        self
    }

    pub fn steering(self, change: impl FnOnce(&mut Steering)) -> Self {
        self.with(|draft| change(&mut draft.config.steering))
    }

    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub fn submit(self) -> Scene {
        self.plan.validate_with(&self.config).unwrap();
        Scene { world: World::start(self.plan, self.config, Git::with_files(&self.base_files)) }
    }

    /// The first turns are dispatched.
    pub fn start(self) -> Scene {
        let mut scene = self.submit();
        scene.finish("prepare", scene.world.prepared());
        scene
    }

    /// The first round is at its gates.
    pub fn at_gates(self) -> Scene {
        let mut scene = self.start();
        scene.work_all();
        scene
    }

    /// The second round has passed its gates, so the scribe has feedback to learn from.
    pub fn at_card_with_a_scribe(self) -> Scene {
        let mut scene = self.with(|it| it.config.scribe.agent = JUDGE.parse().ok()).at_gates();
        scene.revise(&[], 1);
        scene.pass_all();
        scene
    }

    /// The first round has passed its gates.
    pub fn at_card(self) -> Scene {
        let mut scene = self.at_gates();
        scene.pass_all();
        scene
    }
}
