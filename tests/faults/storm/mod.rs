//! Many runs on three workers, while one thread does harm to the workers and another to the servers.

mod fault;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use fastrand::Rng;

use self::fault::{Fault, TO_SERVERS, TO_WORKERS};
use super::rig::*;
use crate::harness::*;

const LEASE: Duration = Duration::from_secs(2);
const MOST_OPEN_RUNS: usize = 16;

struct Storm<'a> {
    world: &'a World,
    /// The last has a small disk.
    members: [Member<'a>; 3],
    audit: Audit,
    accepted: Mutex<Vec<(&'static str, Value)>>,
    /// Each fault lets its share of the runs in just before it strikes, so that all of them meet work under way.
    allowed_runs: AtomicUsize,
    placed_runs: AtomicUsize,
    faults_begun: AtomicUsize,
}

#[test]
fn no_run_is_lost_stuck_or_delivered_twice_in_a_storm_of_faults() {
    let (seed, runs) = (size("SEED", 1) as u64, size("RUNS", 30));
    let passes = size("COUNT", 1).div_ceil(TO_WORKERS.len() + TO_SERVERS.len());
    let (own, started) = (OwnServers::take(), Instant::now());
    let world = World::on(own.servers);
    let origin = Origin::new(&world, 8);
    let member = |(home, disk)| Member::start(&world, home, disk, &[&format!("--lease={LEASE:?}"), "--grace=200ms"]);
    let storm = Storm {
        world: &world,
        members: [("a", Disk::Usual), ("b", Disk::Usual), ("c", Disk::Small)].map(member),
        audit: Audit::new(&world.amqp_url),
        accepted: Mutex::default(),
        allowed_runs: 0.into(),
        placed_runs: 0.into(),
        faults_begun: 0.into(),
    };
    let urls = || storm.members.iter().filter_map(Member::url).collect();
    let (mut client, mut random) = (Client::new(&world, &origin, Door::Http, urls), Rng::with_seed(seed));

    let fired = std::thread::scope(|scope| {
        let threads = [TO_WORKERS, TO_SERVERS].map(|kinds| {
            let (storm, random) = (&storm, random.fork());
            scope.spawn(move || storm.rage(kinds, passes, runs, random))
        });
        while threads.iter().any(|thread| !thread.is_finished()) {
            while client.orders.len() < storm.allowed_runs.load(SeqCst) && client.open_runs() < MOST_OPEN_RUNS {
                client.place(Order::random(&origin, &mut random));
            }
            storm.placed_runs.store(client.orders.len(), SeqCst);
            client.step();
            storm.accepted.lock().unwrap().append(&mut client.accepted);
        }
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect::<BTreeMap<_, _>>()
    });
    let calm = Instant::now();
    client.finish();
    let (settled, repeats) = (calm.elapsed(), check(&client, &storm.audit));

    assert_eq!(client.orders.len(), runs);
    for kind in [TO_WORKERS, TO_SERVERS].concat() {
        assert!(fired.contains_key(&kind), "{kind:?} never fired");
    }
    let (faults, delivered) = (fired.values().sum::<usize>(), client.orders.iter().filter(|it| it.is_approved).count());
    eprintln!("seed {seed}: {runs} runs, {delivered} delivered, under {faults} faults in {:.0?}", started.elapsed());
    eprintln!("{repeats} turns were started again; {} cards opened for a lost job", client.troubles.len());
    eprintln!("the last run ended {settled:.1?} after the last fault\n{fired:#?}");
}

impl Storm<'_> {
    /// Each pass has every kind once, in an order of its own. Returns how often each took effect.
    fn rage(&self, kinds: &[Fault], passes: usize, runs: usize, mut random: Rng) -> BTreeMap<Fault, usize> {
        let (mut fired, mut kinds) = (BTreeMap::new(), kinds.to_vec());
        let faults = passes * (TO_WORKERS.len() + TO_SERVERS.len());
        for _ in 0..passes {
            random.shuffle(&mut kinds);
            for &fault in &kinds {
                let share = (runs * (self.faults_begun.fetch_add(1, SeqCst) + 1)).div_ceil(faults);
                self.allowed_runs.fetch_max(share, SeqCst);
                // If runs are stuck, the client says which before this gives up.
                let asked = Instant::now();
                while self.placed_runs.load(SeqCst) < share {
                    assert!(asked.elapsed() < 3 * PATIENCE, "the client places no more runs");
                    std::thread::sleep(Duration::from_millis(25));
                }
                std::thread::sleep(Duration::from_millis(random.u64(..400)));
                let mut choices = random.fork();
                until(&format!("{fault:?} takes effect"), || self.strike(fault, &mut choices));
                *fired.entry(fault).or_default() += 1;
            }
            eprintln!("{} faults, {} runs", self.faults_begun.load(SeqCst), self.placed_runs.load(SeqCst));
        }
        fired
    }
}
