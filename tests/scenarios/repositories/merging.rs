//! Assembly against `git merge-tree`, on random changes.

use std::collections::BTreeMap;

use git2::{Repository, Signature};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use reconvene::git::{carry, merge_layers};
use reconvene::run::{Layer, RunId, Sender, Span, SubtaskNo, TreeId};

use super::*;

const BASE: [&str; 8] = ["top", "other", "a/one", "a/two", "a/x/one", "b/one", "c/x/one", "c/y/two"];
const FOLDERS: [&str; 8] = ["", "a/", "a/x/", "b/", "c/", "c/x/", "new/", "a/new/"];
const NAMES: [&str; 5] = ["one", "two", "three", "x", "b"];
const LINES: usize = 24;

#[derive(Clone)]
struct File {
    lines: Vec<String>,
    is_executable: bool,
}

type Files = BTreeMap<String, File>;

/// Each number picks among the files that are there when the change is made.
#[derive(Clone, Debug)]
enum Change {
    Edit(usize, usize),
    Chmod(usize),
    Delete(usize),
    Add(String),
    Rename(usize, String),
    FileToFolder(usize),
    MoveFolder(&'static str, &'static str),
    DeleteFolder(&'static str),
}

fn change() -> impl Strategy<Value = Change> {
    let (file, folder) = (|| 0..BASE.len(), |from: usize| prop::sample::select(&FOLDERS[from..]));
    let path = || (folder(0), prop::sample::select(&NAMES[..])).prop_map(|(folder, name)| format!("{folder}{name}"));
    prop_oneof![
        4 => (file(), 0..LINES).prop_map(|(file, line)| Change::Edit(file, line)),
        1 => file().prop_map(Change::Chmod),
        1 => file().prop_map(Change::Delete),
        2 => path().prop_map(Change::Add),
        2 => (file(), path()).prop_map(|(file, to)| Change::Rename(file, to)),
        1 => file().prop_map(Change::FileToFolder),
        1 => (folder(1), folder(0)).prop_map(|(from, to)| Change::MoveFolder(from, to)),
        1 => folder(1).prop_map(Change::DeleteFolder),
    ]
}

/// Like no other file, so that what is a rename is never a matter of degree.
fn fresh(seed: &str) -> File {
    let mut random = fastrand::Rng::with_seed(
        seed.bytes().fold(0, |sum: u64, byte| sum.wrapping_mul(131).wrapping_add(byte.into())),
    );
    File { lines: (0..LINES).map(|_| format!("{:x}\n", random.u128(..))).collect(), is_executable: false }
}

/// In place of whatever stands in the way.
fn put(files: &mut Files, path: String, file: File) {
    files.retain(|other, _| !other.starts_with(&format!("{path}/")) && !path.starts_with(&format!("{other}/")));
    files.insert(path, file);
}

fn changed(mut files: Files, changes: &[Change], side: usize) -> Files {
    for (step, change) in changes.iter().enumerate() {
        let (seed, paths) = (format!("{side} {step}"), files.keys().cloned().collect::<Vec<_>>());
        let pick = |number: &usize| &paths[number % paths.len()];
        match change {
            _ if paths.is_empty() => {}
            Change::Edit(file, line) => files.get_mut(pick(file)).unwrap().lines[*line] = format!("{seed}\n"),
            Change::Chmod(file) => files.get_mut(pick(file)).unwrap().is_executable = true,
            Change::Delete(file) => drop(files.remove(pick(file))),
            Change::Add(path) => put(&mut files, path.clone(), fresh(&seed)),
            Change::Rename(file, to) => {
                let moved = files.remove(pick(file)).unwrap();
                put(&mut files, to.clone(), moved);
            }
            Change::FileToFolder(file) => put(&mut files, format!("{}/inside", pick(file)), fresh(&seed)),
            Change::MoveFolder(from, to) => {
                let moved: Vec<_> = files.extract_if(.., |path, _| path.starts_with(from)).collect();
                moved.into_iter().for_each(|(path, file)| put(&mut files, path.replacen(from, to, 1), file));
            }
            Change::DeleteFolder(folder) => files.retain(|path, _| !path.starts_with(folder)),
        }
    }
    files
}

fn write(store: &Repository, files: &Files) -> TreeId {
    let mut builder = git2::build::TreeUpdateBuilder::new();
    for (path, file) in files {
        let mode = if file.is_executable { git2::FileMode::BlobExecutable } else { git2::FileMode::Blob };
        builder.upsert(path, store.blob(file.lines.concat().as_bytes()).unwrap(), mode).unwrap();
    }
    let empty = store.find_tree(store.treebuilder(None).unwrap().write().unwrap()).unwrap();
    builder.create_updated(store, &empty).unwrap().into()
}

/// None for a conflict. On some moves of moved folders git itself crashes, and then there is nothing to compare with.
fn by_git(repo: &Repo, store: &Repository, onto: TreeId, span: Span) -> Result<Option<TreeId>, TestCaseError> {
    let someone = Signature::new("Tester", "tester@localhost", &git2::Time::new(0, 0)).unwrap();
    let commit = |tree: TreeId, parents: &[&git2::Commit]| {
        store.commit(None, &someone, &someone, "A commit", &store.find_tree(tree.into()).unwrap(), parents).unwrap()
    };
    let base = store.find_commit(commit(span.base, &[])).unwrap();
    let mut git = clean_command("git", repo.path.parent().unwrap());
    git.args(["-C", repo.address(), "merge-tree", "--write-tree"]);
    let merged = Finished::of(git.args([onto, span.tree].map(|tree| commit(tree, &[&base]).to_string())));
    prop_assume!(merged.status.is_some());
    Ok((merged.status != Some(1)).then(|| merged.ok().trim().parse().unwrap()))
}

#[test]
fn assembly_gives_the_tree_that_git_merge_tree_gives_or_a_conflict_where_git_has_one() {
    let folder = tempfile::tempdir().unwrap();
    let repo = Repo::new(folder.path(), "repo");
    let store = Repository::open_bare(repo.path.join(".git")).unwrap();
    let plan = toml::from_str(&subtasks("a b c")).unwrap();
    let run = reconvene::run::Run::new(
        RunId(uuid::Uuid::nil()),
        repo.address().parse().unwrap(),
        plan,
        Sender::on_broker(None),
    );
    let files: Files = BASE.iter().map(|path| (path.to_string(), fresh(path))).collect();
    let (base, clean) = (write(&store, &files), std::cell::Cell::new(0));

    let cases = std::env::var("PROPTEST_CASES").map_or(300, |cases| cases.parse().unwrap());
    let config = Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() };
    let sides = prop::collection::vec(prop::collection::vec(change(), 1..=3), 2..=3);
    let agree = |sides: Vec<Vec<Change>>| {
        let layer = |(side, changes): (usize, &Vec<Change>)| Layer {
            subtask: SubtaskNo(side as u32 + 1),
            span: Span { base, tree: write(&store, &changed(files.clone(), changes, side)) },
        };
        let layers: Vec<_> = sides.iter().enumerate().map(layer).collect();
        let mut expected = Some(layers[0].span.tree);
        for layer in &layers[1..] {
            expected = expected.map(|onto| by_git(&repo, &store, onto, layer.span)).transpose()?.flatten();
        }
        prop_assert_eq!(merge_layers(&store, base, &layers, &run).unwrap().ok(), expected);
        // Even in a conflict, an author must be given a tree to resolve it in.
        store.find_tree(carry(&store, layers[0].span.tree, layers[1].span).unwrap().tree.into()).unwrap();
        clean.set(clean.get() + u32::from(expected.is_some()));
        Ok(())
    };
    let add = |path: &str| Change::Add(path.into());
    let known_traps = [
        vec![vec![add("c/x/three")], vec![Change::Rename(5, "c/x".into())]],
        vec![vec![Change::Edit(7, 16), add("a/x/two")], vec![add("a/x")]],
        vec![vec![Change::MoveFolder("b/", "new/")], vec![add("b/two")]],
        vec![vec![add("b/two")], vec![Change::MoveFolder("b/", "new/")]],
    ];
    known_traps.into_iter().for_each(|sides| agree(sides).unwrap());
    TestRunner::new(config).run(&sides, agree).unwrap();
    assert!((cases / 5..cases * 4 / 5).contains(&clean.get()), "{} of {cases} merged cleanly", clean.get());
}

#[test]
fn the_git_settings_of_the_workers_user_hide_no_conflict() {
    let mut world = World::without_worker();
    let user = Repo::at(world.folder(), "user");
    user.write(".gitconfig", "[merge]\ndefault = union\n");
    user.write(".config/git/attributes", "* merge=union\n");
    world.worker = Some(world.start_worker("home", &[]));
    let run = world.submit(&[&subtasks("a b"), &strict("echo $RECONVENE_SUBTASK > README.md")]);
    assert_eq!(each(&run.card("gates_passed")["subtasks"], "depends_on"), json!([[], ["a"]]));
}
