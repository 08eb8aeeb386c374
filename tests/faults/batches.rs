//! The worker that lands a batch is killed on either side of each of its transactions, and of its push.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use super::rig::*;
use crate::harness::*;

const RUNS: usize = 4;

/// Queues runs while the merge worker is down. `arm` is given the last of them, and the worker that has just started.
fn land(client: &mut Client, victim: &Member, arm: impl FnOnce(&Order, u32)) {
    signal(victim.pid(), Signal::KILL);
    let orders = [(); RUNS].map(|()| Order::plain(client.origin));
    for order in &orders {
        client.place(order.clone());
        until("it waits in the queue", || {
            client.step();
            client.get(&format!("/api/runs/{}", order.id)).is_some_and(|run| run["stage"] == "merge")
        });
    }
    // No push goes through until the trap is set.
    let gate = client.world.shared("closed");
    std::fs::write(&gate, "").unwrap();
    victim.restart();
    arm(&orders[RUNS - 1], victim.pid());
    std::fs::remove_file(gate).unwrap();
    let killed = client.world.shared("killed");
    while client.open_runs() > 0 {
        client.step();
        if std::fs::remove_file(&killed).is_ok() {
            victim.restart();
        }
    }
}

fn hook(origin: &Origin, name: &str, script: &str) {
    let file = origin.repo.path.join("hooks").join(name);
    std::fs::write(&file, format!("#!/bin/sh\n{script}\n")).unwrap();
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o755)).unwrap();
}

/// With `FAULTS_STRIDE=1`, at every transaction about the last run of a batch; otherwise at a sample.
#[test]
fn nothing_of_a_batch_lands_twice_or_ungated_wherever_its_worker_is_killed() {
    let world = World::with_worker(&["--roles=coordinator,turn,assemble,gate,web", "--lease=1s"]);
    let (origin, audit) = (Origin::new(&world, 1), Audit::new(&world.amqp_url));
    let mut client = Client::new(&world, &origin, Door::Queue(world.broker().into()), || vec![world.url().to_owned()]);
    let victim = Member::start(&world, "victim", Disk::Usual, &["--roles=merge", "--lease=1s"]);
    let (closed, killed) = (world.shared("closed"), world.shared("killed"));
    hook(&origin, "update", &format!("while test -e {closed:?}; do sleep 0.02; done"));

    // The first refuses the push that it interrupts. The second runs when the target has moved.
    for name in ["pre-receive", "post-receive"] {
        land(&mut client, &victim, |_, pid| {
            let is_a_batch = "read old new ref; [ $(git rev-list --count $old..$new) -gt 1 ] || exit 0";
            hook(&origin, name, &format!("{is_a_batch}\nrm \"$0\"; kill -9 {pid}; touch {killed:?}; exit 1"));
        });
        assert!(!origin.repo.path.join("hooks").join(name).exists(), "no batch was pushed");
    }
    let (stride, mut sprung) = (size("STRIDE", 100), 0);
    for side in [Side::Before, Side::After] {
        for skip in (0..).step_by(stride) {
            land(&mut client, &victim, |order, pid| {
                let killed = killed.clone();
                let spring = Box::new(move || {
                    signal(pid, Signal::KILL);
                    std::fs::write(killed, "").unwrap();
                });
                victim.postgres.set(Some(Trap { run: order.id, act: Act::Commit, side, skip, spring }));
            });
            if victim.postgres.set(None).is_some() {
                break;
            }
            sprung += 1;
            if std::fs::remove_file(&killed).is_ok() {
                victim.restart();
            }
            if stride > 1 {
                break;
            }
        }
    }
    assert!(sprung >= 2, "the traps never sprang");
    eprintln!("{sprung} kills at transactions, and 2 at the push");
    check(&client, &audit);
}
