//! A kill, or just a cut connection, on either side of each thing that a worker does to the outside world.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use rustix::process::Signal;

use super::rig::*;
use crate::harness::*;

const VICTIM: [&str; 2] = ["--roles=coordinator,turn,assemble,gate,merge", "--lease=1s"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Harm {
    Kill,
    Cut,
}

/// One worker does all the work. The API is served by another, to which nothing is done.
struct Bench<'a> {
    victim: Member<'a>,
    client: Client<'a>,
}

impl Bench<'_> {
    fn with<T>(test: impl FnOnce(&mut Bench) -> T) -> T {
        let world = World::with_worker(&["--roles=web"]);
        let (origin, audit) = (Origin::new(&world, 1), Audit::new(&world.amqp_url));
        let client = Client::new(&world, &origin, Door::Queue(world.broker().into()), || vec![world.url().to_owned()]);
        let mut bench = Bench { victim: Member::start(&world, "victim", Disk::Usual, &VICTIM), client };
        let found = test(&mut bench);
        check(&bench.client, &audit);
        found
    }

    fn proxy(&self, act: Act) -> &Proxy {
        if act == Act::Commit { &self.victim.postgres } else { &self.victim.rabbitmq }
    }

    /// Takes a run to its end, and starts the worker again whenever `was_killed`.
    fn see_through(&mut self, order: Order, was_killed: impl Fn() -> bool) {
        self.client.place(order);
        loop {
            self.client.step();
            if was_killed() {
                self.victim.restart();
            } else if self.client.open_runs() == 0 {
                return;
            }
        }
    }

    /// A run with a revision, a note and a delivery. Returns how many more acts the trap was waiting for, if any.
    fn run_into(&mut self, harm: Harm, side: Side, act: Act, skip: usize) -> Option<usize> {
        let order = Order { is_revised: true, is_resumable: true, has_note: true, ..Order::plain(self.client.origin) };
        let (pid, killed) = (self.victim.pid(), Arc::new(AtomicBool::new(false)));
        let tell = Arc::clone(&killed);
        let spring = Box::new(move || {
            if harm == Harm::Kill {
                signal(pid, Signal::KILL);
                tell.store(true, SeqCst);
            }
        });
        self.proxy(act).set(Some(Trap { run: order.id, act, side, skip, spring }));
        self.see_through(order, || killed.swap(false, SeqCst));
        let unsprung = self.proxy(act).set(None);
        if killed.load(SeqCst) {
            self.victim.restart();
        }
        unsprung.map(|trap| trap.skip)
    }
}

/// With `FAULTS_STRIDE=1`, every boundary; otherwise a sample that the seed chooses.
fn each_boundary(act: Act, usual_stride: usize) {
    let (stride, mut random) = (size("STRIDE", usual_stride), fastrand::Rng::with_seed(size("SEED", 1) as u64));
    Bench::with(|bench| {
        let acts = usize::MAX - bench.run_into(Harm::Cut, Side::Before, act, usize::MAX).unwrap();
        let mut sprung = 0;
        for (harm, side) in [Harm::Kill, Harm::Cut].into_iter().flat_map(|it| [(it, Side::Before), (it, Side::After)]) {
            // Events are marked in batches, so a run's last few acts are not always there.
            let first = random.usize(..stride.min(acts * 3 / 4));
            let cases = (first..acts).step_by(stride).filter(|&skip| bench.run_into(harm, side, act, skip).is_none());
            let cases = cases.count();
            assert!(cases > 0, "no {harm:?} {side:?} a {act:?} was tried");
            sprung += cases;
        }
        eprintln!("{act:?}: a run has {acts}, and {sprung} kills and cuts were made at them");
    });
}

#[test]
fn a_kill_or_a_cut_before_or_after_a_commit_changes_nothing() {
    each_boundary(Act::Commit, 1_000);
}

#[test]
fn a_kill_or_a_cut_before_or_after_a_publish_changes_nothing() {
    each_boundary(Act::Publish, 1_000);
}

#[test]
fn a_kill_or_a_cut_before_or_after_an_acknowledgement_changes_nothing() {
    each_boundary(Act::Acknowledge, 1_000);
}

#[test]
fn a_kill_before_or_after_the_push_delivers_once() {
    Bench::with(|bench| {
        let (world, origin) = (bench.client.world, bench.client.origin);
        let (victim, killed) = (world.shared("victim"), world.shared("killed"));
        // The first refuses the push that it interrupts. The second runs when the target has moved.
        for name in ["pre-receive", "post-receive"] {
            let hook = origin.repo.path.join("hooks").join(name);
            let script = format!("#!/bin/sh\nrm \"$0\"\nkill -9 $(cat {victim:?})\ntouch {killed:?}\nexit 1\n");
            std::fs::write(&victim, bench.victim.pid().to_string()).unwrap();
            std::fs::write(&hook, script).unwrap();
            std::fs::set_permissions(&hook, PermissionsExt::from_mode(0o755)).unwrap();
            bench.see_through(Order::plain(origin), || std::fs::remove_file(&killed).is_ok());
            assert!(!hook.exists(), "{name} never ran");
        }
    });
}

#[test]
fn a_message_with_no_id_takes_effect_once_though_the_answer_to_its_commit_is_lost() {
    let world = World::with_worker(&["--roles=web,turn,assemble,gate"]);
    let coordinator = Member::start(&world, "coordinator", Disk::Usual, &["--roles=coordinator"]);
    let (run, broker) = (world.submit(&[&subtasks("a"), &agent("one", "true", "")]), world.broker());
    run.card("no_changes");
    let notes = || each(&run.events("coordinator.steering"), "note");
    let send = |note: &str| {
        broker.ask("steer", json!({ "run_id": run.id, "kind": "send", "instruction": note }), Default::default())
    };
    let mut sent = Vec::new();
    for skip in 0..5 {
        until("all is quiet", || world.sql("SELECT count(*) FROM events WHERE NOT published") == ["0"]);
        let spring = Box::new(|| ());
        coordinator.postgres.set(Some(Trap {
            run: run.id.parse().unwrap(),
            act: Act::Commit,
            side: Side::After,
            skip,
            spring,
        }));
        sent.push(format!("note {skip}"));
        assert_eq!(send(&sent[skip])["status"], "applied");
    }
    assert_eq!(notes(), json!(sent));
}

#[test]
fn a_message_with_no_id_is_not_applied_by_a_worker_from_which_the_broker_has_taken_it_back() {
    let world = World::with_worker(&["--roles=web,turn,assemble,gate"]);
    let slow = Member::start(&world, "slow", Disk::Usual, &["--roles=coordinator"]);
    let (run, broker) = (world.submit(&[&subtasks("a"), &agent("one", "true", "")]), world.broker());
    run.card("no_changes");
    slow.postgres.refuse(true);
    broker.publish("steer", json!({ "run_id": run.id, "kind": "send", "instruction": "once" }));
    until("the worker has the message", || slow.worker().as_ref().unwrap().log().contains("will try again"));
    slow.rabbitmq.refuse(true);
    let _other = world.start_worker("other", &["--roles=coordinator"]);
    until("the other has applied it", || run.events("coordinator.steering") != json!([]));

    slow.postgres.refuse(false);
    signal(slow.pid(), Signal::TERM);
    assert_eq!(slow.worker().as_mut().unwrap().ended(), Some(0));
    assert_eq!(each(&run.events("coordinator.steering"), "note"), json!(["once"]));
}
