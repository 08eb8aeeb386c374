//! Whole runs of the core on plans with planted faults. There is no model of git, so plans can be of any size.

mod draw;

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use reconvene::plan::{Config, GateKind, Plan, Steering};
use reconvene::run::*;
use uuid::Uuid;

pub use self::draw::Tally;
use super::world::fixtures::*;

/// Subtasks are given by their place in the plan, from 0.
#[derive(Clone)]
pub struct Case {
    pub depends_on: Vec<Vec<usize>>,
    pub faults: Vec<Fault>,
}

#[derive(Clone, Debug)]
pub struct Fault {
    /// The gate fails wherever the work of all these is, and names no file.
    pub shows_with: Vec<usize>,
    /// The subtask that can mend it.
    pub author: usize,
    /// How often its author must be sent back before it is mended. A mere rebuild mends nothing.
    pub tries: u32,
}

#[derive(Default)]
pub struct Played {
    pub has_converged: bool,
    /// All but each subtask's first, so rebuilds of dependents count.
    pub revision_turns: usize,
    /// The gate's runs, experiments included.
    pub gate_runs: usize,
    pub experiments: usize,
    pub sent_back: usize,
    /// Those sent back who had no part in any fault that was left.
    pub innocents_sent_back: usize,
}

fn hash(contents: impl Hash) -> [u8; 20] {
    let (mut hasher, mut bytes) = (DefaultHasher::new(), [0; 20]);
    contents.hash(&mut hasher);
    bytes[..8].copy_from_slice(&hasher.finish().to_le_bytes());
    bytes
}

impl Case {
    /// Takes the run to its first card, with the default budgets and one author who can resume.
    pub fn play(mut self, blame: bool) -> Played {
        let planned = |(place, depends_on): (usize, &Vec<usize>)| {
            let ids: Vec<_> = depends_on.iter().map(|earlier| format!("s{earlier}")).collect();
            subtask(&format!("s{place}"), &ids.iter().map(String::as_str).collect::<Vec<_>>())
        };
        let plan = Plan { subtasks: self.depends_on.iter().enumerate().map(planned).collect(), ..Plan::default() };
        let config = Arc::new(Config {
            agents: vec![agent("ann", &["code"], true)],
            gates: vec![gate("tests", GateKind::BuildTest)],
            steering: Steering { blame, ..Steering::default() },
            ..Config::default()
        });
        let mut run = Run::new(RunId(Uuid::nil()), "/repo".parse().unwrap(), plan, person());
        let (mut inputs, mut played) = (VecDeque::from([Input::Start]), Played::default());
        while let Some(input) = inputs.pop_front() {
            let known = run.jobs.next_id();
            let Stepped { answer, events } = step(&mut run, &input, Time::UNIX_EPOCH).expect("a refusal");
            run.mark_saved();
            events.iter().for_each(|event| self.note(&event.kind, &mut played));
            inputs.extend((known.0..run.jobs.next_id().0).map(JobId).map(|job| match *run.jobs[job].spec {
                JobSpec::Steer => Input::Decide { job },
                _ => Input::Claim { job },
            }));
            if let Answer::Claimed(attempt) = answer {
                let outcome = self.perform(run.task(attempt.job).unwrap(), &config, &mut played);
                inputs.push_front(Input::Finish { attempt, outcome, usage: Usage::default() });
            }
        }
        Played { has_converged: run.state.card().expect("no card").reason == CardReason::GatesPassed, ..played }
    }

    fn note(&self, kind: &EventKind, played: &mut Played) {
        if let EventKind::ChangesRequested { implicated_subtask_ids: sent_back, .. } = kind {
            let guilty: Vec<_> = self.left().flat_map(|it| &it.shows_with).map(|place| format!("s{place}")).collect();
            played.sent_back += sent_back.len();
            played.innocents_sent_back +=
                sent_back.iter().filter(|id| !guilty.iter().any(|it| it == id.as_str())).count();
        }
    }

    fn left(&self) -> impl Iterator<Item = &Fault> {
        self.faults.iter().filter(|fault| fault.tries > 0)
    }

    fn perform(&mut self, task: Task, config: &Arc<Config>, played: &mut Played) -> Outcome {
        match task {
            Task::Prepare(task) => Outcome::Prepared(
                task,
                Prepared {
                    base: CommitId(hash(0)),
                    target: "main".parse().unwrap(),
                    config: config.clone(),
                    git_dir: None,
                },
            ),
            Task::Turn(turn) => {
                played.revision_turns += usize::from(turn.turn > 1);
                Outcome::Turn(turn.clone(), self.write(&turn))
            }
            Task::Assemble(assembly) => {
                let tree = TreeId(hash(assembly.layers.iter().map(|layer| layer.span.tree).collect::<Vec<_>>()));
                Outcome::Assembled(assembly, Ok(tree))
            }
            Task::Check(check) => {
                let finding = match &check.reason {
                    CheckReason::Experiment(variation) => {
                        played.experiments += 1;
                        self.test(variation, played)
                    }
                    CheckReason::Round | CheckReason::Delivery | CheckReason::BatchSearch => {
                        self.test(&Variation::Again, played)
                    }
                };
                Outcome::Checked(check, finding)
            }
            other => panic!("{other:?} before the first card"),
        }
    }

    /// Every turn changes its subtask's file, so every dependent is rebuilt.
    fn write(&mut self, turn: &TurnSpec) -> TurnResult {
        let place = turn.subtask.index();
        for fault in self.faults.iter_mut().filter(|fault| fault.author == place && !turn.consumes.is_empty()) {
            fault.tries = fault.tries.saturating_sub(1);
        }
        let (path, tree) =
            (RepoPath::from_bytes(format!("src/s{place}.rs").as_bytes()), TreeId(hash((place, turn.turn))));
        let files = vec![FileChange { path, blob: Some(BlobId(tree.0)), is_new: true }];
        TurnResult::Worked {
            saved: Saved::new(Span { base: TreeId(hash(&turn.built_on)), tree }, files),
            dispute: None,
            summary: Default::default(),
            host: HostId(Uuid::nil()),
        }
    }

    fn test(&self, variation: &Variation, played: &mut Played) -> Finding {
        let is_there = |&place: &usize| match variation {
            Variation::Only(subtasks) | Variation::Narrowed(subtasks) => {
                subtasks.contains(&SubtaskNo::from_index(place))
            }
            Variation::Again | Variation::Restored => true,
        };
        let fails = self.left().any(|fault| fault.shows_with.iter().all(is_there));
        played.gate_runs += 1;
        finding(if fails { Verdict::RequestChanges } else { Verdict::Pass }, "1 failed", &[])
    }
}
