//! What a seed draws before its run starts: the plan, the configuration, and how much goes wrong.

use std::time::Duration;

use fastrand::Rng;
use reconvene::plan::*;

use crate::pure::world::World;
use crate::pure::world::fixtures::*;
use crate::pure::world::git::Git;

const SUBTASKS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

/// Each subtask's own file, in plan order, and then those that anyone may change.
pub const FILES: [&str; 9] =
    ["src/a.rs", "src/b.rs", "src/c.rs", "src/d.rs", "src/e.rs", "src/f.rs", "README.md", "src/lib.rs", "tests/old.rs"];
pub const SHARED: usize = SUBTASKS.len();

/// In per cent. Most are 0 for any one seed, so that one kind of trouble can run deep without the others ending it.
pub struct Odds {
    pub delay: u8,
    pub repeat: u8,
    pub meddling: u8,
    pub failure: u8,
    pub loss: u8,
    pub rate_limit: u8,
    pub lost_conversation: u8,
    pub shared_file: u8,
    pub rejection: u8,
    pub odd_verdict: u8,
    pub moving_target: u8,
    /// Of a file's contents being at fault. With 0, the `build-test` gates answer at random.
    pub fault: u8,
    /// With either of these two, they give single results.
    pub flake: u8,
    pub red_base: u8,
    /// Of an author asking, or disputing.
    pub speaking: u8,
    /// Of a person answering, adding, dropping, dismissing or pushing.
    pub replanning: u8,
}

impl Odds {
    pub fn draw(rng: &mut Rng) -> Self {
        let mut odds = |one_in: u8, most: u8| if rng.u8(..one_in) == 0 { rng.u8(1..=most) } else { 0 };
        Self {
            delay: odds(1, 80),
            repeat: odds(2, 30),
            meddling: odds(2, 80),
            failure: odds(3, 60),
            loss: odds(8, 75),
            rate_limit: odds(8, 60),
            lost_conversation: odds(3, 60),
            shared_file: odds(2, 70),
            rejection: odds(1, 90),
            odd_verdict: odds(2, 50),
            moving_target: odds(2, 90),
            fault: odds(2, 40),
            flake: odds(4, 60),
            red_base: odds(4, 50),
            speaking: odds(4, 50),
            replanning: odds(3, 60),
        }
    }
}

/// With the subtasks that are still to be drafted.
pub fn world(rng: &mut Rng) -> (World, Vec<SubtaskPlan>) {
    let config = config(rng);
    let mut plan = plan(rng, &config);
    plan.draft = rng.choice(Drafting::ALL).copied().filter(|_| rng.u8(..8) == 0);
    let to_draft = if plan.draft.is_some() { std::mem::take(&mut plan.subtasks) } else { Vec::new() };
    (World::start(plan, config, Git::with_files(&FILES[SHARED..])), to_draft)
}

/// Dependencies follow a random order, so plan order and merge order often differ.
fn plan(rng: &mut Rng, config: &Config) -> Plan {
    let ids = &SUBTASKS[..rng.usize(1..=SUBTASKS.len())];
    let (mut order, density) = (ids.to_vec(), rng.u8(..70));
    rng.shuffle(&mut order);
    let planned = |id: &&str| {
        let earlier = order.iter().copied().take_while(|other| other != id);
        let depends_on: Vec<_> = earlier.filter(|_| rng.u8(..100) < density).collect();
        let author = &config.agents[rng.usize(..config.agents.len() - 1)];
        SubtaskPlan {
            role: author.roles[0].clone(),
            agent: (rng.u8(..5) == 0).then(|| author.name.clone()),
            ..subtask(id, &depends_on)
        }
    };
    Plan { goal: "A goal".into(), subtasks: ids.iter().map(planned).collect(), ..Plan::default() }
}

fn config(rng: &mut Rng) -> Config {
    let roles: [&[&str]; 4] = [&["code"], &["code"], &["docs", "code"], &["docs"]];
    let authors = &["ann", "bob", "cy"][..rng.usize(1..=3)];
    let mut agents: Vec<_> = authors.iter().map(|name| agent(name, roles[rng.usize(..4)], rng.u8(..3) > 0)).collect();
    agents.push(agent(JUDGE, &[], false));
    let gates = [
        ("tests", GateKind::BuildTest, 70),
        ("lint", GateKind::BuildTest, 15),
        ("review", GateKind::Rubberduck, 50),
        ("safety", GateKind::Rai, 50),
    ];
    let gates = gates.iter().filter(|(.., percent)| rng.u8(..100) < *percent).map(|&(name, kind, _)| gate(name, kind));
    let mut config = Config { agents, gates: gates.collect(), ..Config::default() };

    for place in 0..config.gates.len() {
        let earlier: Vec<_> = config.gates[..place].iter().map(|gate| gate.name.clone()).collect();
        let gate = &mut config.gates[place];
        gate.after = earlier.into_iter().filter(|_| rng.u8(..4) == 0).collect();
        gate.advisory = rng.u8(..12) == 0;
        gate.report = (gate.command.is_some() && rng.bool()).then(|| "report.xml".into());
    }
    config.preview.command = Some(CommandLine::Shell("serve".into()));

    let mut sometimes = |one_in: u8| rng.u8(..one_in) == 0;
    config.steering.keep_sessions = !sometimes(4);
    config.steering.blame = !sometimes(3);
    config.steering.fix_failing = sometimes(8);
    config.steering.max_cost_usd = sometimes(8).then_some(4.0);
    config.steering.protect = sometimes(6).then(|| vec!["*.md".into()]);
    config.scribe.agent = sometimes(4).then(|| JUDGE.parse().unwrap());
    if sometimes(5) {
        config.steering.session_retention = Period(Duration::from_secs(12));
    }
    if sometimes(8) {
        config.delivery.deliver = Deliver::Branch;
    } else if sometimes(5) {
        config.delivery.deliver = Deliver::PullRequest;
    }
    if sometimes(2) {
        (config.steering.max_plan_iterations, config.steering.max_recovery_attempts) = (rng.u32(..5), rng.u32(..4));
    }
    config
}
