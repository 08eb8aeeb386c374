//! One worker, run after run, and what it holds meanwhile.

use std::fs;
use std::time::{Duration, Instant};

use super::rig::*;
use crate::harness::*;

#[derive(Clone, Copy, Debug)]
struct Holdings {
    memory_kib: u64,
    heaps: usize,
    descriptors: u64,
    cache_kib: u64,
}

impl Holdings {
    fn of(world: &World) -> Self {
        let process = format!("/proc/{}", world.worker.as_ref().unwrap().pid());
        let first_number = |text: &str| text.split_whitespace().next().unwrap().parse().unwrap();
        let status = fs::read_to_string(format!("{process}/status")).unwrap();
        let cache = Finished::of(clean_command("du", world.folder()).args(["-sk", "home/cache"]));
        // glibc starts each heap but the first at a multiple of 64 MiB.
        let is_heap =
            |line: &&str| u64::from_str_radix(line.split('-').next().unwrap(), 16).unwrap().is_multiple_of(64 << 20);
        Self {
            heaps: 1 + fs::read_to_string(format!("{process}/maps"))
                .unwrap()
                .lines()
                .filter(|it| it.contains(" rw-p "))
                .filter(is_heap)
                .count(),
            memory_kib: first_number(status.split_once("RssAnon:").unwrap().1),
            descriptors: fs::read_dir(format!("{process}/fd")).unwrap().count() as u64,
            cache_kib: first_number(&cache.stdout),
        }
    }
}

/// The cache rises and falls, so the peaks of the two halves are compared. Nearly all runs are declined, and what the
/// others deliver is deleted again, so that the repository itself hardly grows.
#[test]
fn a_workers_memory_descriptors_and_cache_stay_flat() {
    let (runs, limit) = (size("RUNS", 40), Duration::from_secs(size("SECONDS", 86_400) as u64));
    let (world, started) = (World::new(), Instant::now());
    let (origin, batch, mut samples) = (Origin::new(&world, 1), (runs / 4).min(50), Vec::new());
    while samples.len() * batch < runs && started.elapsed() < limit {
        let door = if samples.len() % 2 == 0 { Door::Queue(world.broker().into()) } else { Door::Http };
        let mut client = Client::new(&world, &origin, door, || vec![world.url().to_owned()]);
        while client.orders.len() < batch {
            while client.orders.len() < batch && client.open_runs() < 12 {
                client.place(Order {
                    is_approved: client.orders.is_empty() && samples.len() % 4 == 0,
                    ..Order::plain(&origin)
                });
            }
            client.step();
        }
        client.finish();
        assert_eq!(client.troubles, []);
        let target = &origin.targets[0];
        if !origin.repo.git(&["diff", "--name-only", "main", target]).is_empty() {
            let emptied = origin.repo.git(&["commit-tree", "-p", target, "-m", "Delete it again", "main^{tree}"]);
            origin.repo.git(&["branch", "--force", target, &emptied]);
        }
        samples.push(Holdings::of(&world));
        eprintln!("{} runs, {:.0?}: {:?}", samples.len() * batch, started.elapsed(), samples.last().unwrap());
    }
    let (early, late) = samples.split_at(samples.len() / 2);
    let most = |samples: &[Holdings], of: fn(&Holdings) -> u64| samples.iter().map(of).max().unwrap();
    let growth = |of| most(late, of).saturating_sub(most(early, of));
    // Threads, connections and their buffers come into use over the first few thousand runs.
    let allowed_kib = if samples.len() * batch < 10_000 { 8 << 10 } else { 1 << 10 };
    assert!(growth(|it| it.memory_kib) < allowed_kib, "{samples:?}");
    assert!(samples.iter().all(|it| it.heaps <= 3), "{samples:?}");
    assert!(growth(|it| it.descriptors) < 10, "{samples:?}");
    assert!(growth(|it| it.cache_kib) < 2 * allowed_kib, "{samples:?}");
}

#[test]
fn a_store_that_holds_many_runs_sheds_their_work_and_an_open_run_gets_its_own_back() {
    let world = World::new();
    let run = world.submit(&[&subtasks("a"), &agent("one", WRITES_ITS_FILE, ""), &tests("true")]);
    let tree = text(&run.card("gates_passed")["tree_hash"]);
    let caches = fs::read_dir(world.folder().join("home/cache/repos")).unwrap();
    let store = caches.map(|cache| cache.unwrap().path().join("store.git")).find(|store| store.exists()).unwrap();
    let holds_the_work = || {
        let mut git = clean_command("git", world.folder());
        Finished::of(git.arg("--git-dir").arg(&store).args(["cat-file", "-e", &tree])).status == Some(0)
    };
    assert!(holds_the_work());
    // The mark that each run leaves.
    (0..256).for_each(|run| fs::write(store.join(format!("imported/{run}")), "1").unwrap());
    until("the work is shed", || !holds_the_work());
    run.request_changes("again", &[]);
    run.card("gates_passed");
    run.deliver();
    assert_eq!(world.repo.file("a.txt"), "one 1\none 2");
}
