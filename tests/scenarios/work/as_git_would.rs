//! A turn's work against `git add -A` in a copy of the user's checkout, after random ordinary acts.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use fastrand::Rng;
use reconvene::git::{Checkout, CommitRules, Kept, RepoCache, Slot, SlotClass, tree_of};
use reconvene::home::Home;

use super::*;

const TRACKED: [&str; 9] =
    ["a", "run.sh", "src/b", "src/deep/c", "notes.txt", "kept.log", "logs/old", "with space", "vendor/lib/d"];
const NEW: [&str; 12] = [
    "new",
    "src/new",
    "new.log",
    "src/keep.log",
    "logs/new",
    "logs/deep/new",
    "new.txt",
    "private.mine",
    "é\\ü",
    "fresh/dir/e",
    "a/inside",
    "src",
];
const FOLDERS: [&str; 5] = ["src", "src/deep", "logs", "fresh", "vendor"];
const RULES: [&str; 7] = ["*.txt", "src/", "!new.log", "a", "fresh", "/new", "run.sh"];
/// Made before the agent starts. The first is not ignored.
const SETUP: &str = "echo made > generated; mkdir -p logs/cache; echo made > logs/cache/setup";

const ACTS: [&str; 38] = [
    "write FILE",
    "write FILE",
    "write FILE",
    "write FILE; git add -f FILE",
    "echo more >> FILE",
    r"printf 'one\r\ntwo\r\n' > FILE",
    r"printf '\0\377' > FILE",
    "touch FILE",
    "rm -rf FILE",
    "rm -rf FOLDER",
    "mv FILE FILE",
    "mv FOLDER FOLDER",
    "cp FILE FILE",
    "ln -sfn nowhere FILE",
    "chmod +x FILE",
    "chmod -x FILE",
    "echo RULE >> .gitignore",
    "echo RULE >> src/.gitignore",
    "rm .gitignore",
    "echo RULE >> .git/info/exclude",
    "git add -A",
    "git add -f FILE",
    "git add -N -f FILE",
    "git mv FILE FILE",
    "git rm -f FILE",
    "git rm -r --cached FILE",
    "git update-index --chmod=+x FILE",
    "git update-index --chmod=-x FILE",
    "git add -A; git commit -m work",
    "git commit -am work",
    "git reset",
    "git reset --hard",
    "git reset HEAD~1",
    "git stash; write FILE; git stash pop",
    "git checkout -- FILE",
    "git switch -c other",
    "git clean -fd",
    "git status",
];
/// Each ends a script, and has an exception of its own.
const NESTS: &str =
    "git init nested; write nested/f; write nested/g.log; git -C nested add .; git -C nested commit -m own; git add -A";
const DELETES_GIT: &str = "rm -rf .git";

fn script(rng: &mut Rng) -> String {
    let files = [&TRACKED[..], &NEW].concat();
    // A few names for each script, so that its acts meet.
    let files = rng.choose_multiple(files, 4);
    let mut script = String::new();
    for step in 0..rng.usize(2..14) {
        let mut act =
            rng.choice(ACTS).unwrap().replace("write FILE; git add -f FILE", "f=FILE; write \"$f\"; git add -f \"$f\"");
        for (word, choices) in [("FILE", &files[..]), ("FOLDER", &FOLDERS), ("RULE", &RULES)] {
            while act.contains(word) {
                act = act.replacen(word, &format!("'{}'", rng.choice(choices).unwrap()), 1);
            }
        }
        script += &format!("step={step}; {act}\n");
    }
    script + ["", "", "", "", NESTS, DELETES_GIT][rng.usize(..6)]
}

/// An act that does not apply just fails, as it would for an agent.
fn run(script: &str, folder: &Path, place: &Path) -> String {
    let write = r#"write() { mkdir -p "$(dirname "$1")" && echo "step $step" > "$1"; }"#;
    let mut shell = clean_command("sh", folder);
    for role in ["AUTHOR", "COMMITTER"] {
        shell.env(format!("GIT_{role}_NAME"), "Tester").env(format!("GIT_{role}_EMAIL"), "tester@localhost");
    }
    Finished::of(shell.args(["-c", &format!("{write}\n{script}")]).current_dir(place)).stdout
}

/// Each file's mode and contents.
fn listing(repository: &git2::Repository, tree: git2::Oid) -> BTreeMap<String, (u32, git2::Oid)> {
    let mut index = git2::Index::new().unwrap();
    index.read_tree(&repository.find_tree(tree).unwrap()).unwrap();
    index.iter().map(|entry| (String::from_utf8(entry.path).unwrap(), (entry.mode, entry.id))).collect()
}

fn by_git(script: &str, folder: &Path) -> BTreeMap<String, (u32, git2::Oid)> {
    let copy = folder.join("copy");
    run("rm -rf copy; cp -a repo copy; cd copy; git switch -c work; git status; cp -a .git ../given", folder, folder);
    run(&format!("{SETUP}\n{script}"), folder, &copy);
    run(
        "[ -e .git ] || cp -a ../given .git; rm -rf ../given nested/.git; git update-index --force-remove nested",
        folder,
        &copy,
    );

    let repository = git2::Repository::open(&copy).unwrap();
    let base = listing(&repository, repository.revparse_single("main^{tree}").unwrap().id());
    let staged: Vec<_> = git2::Index::open(&copy.join(".git/index")).unwrap().iter().collect();
    let tree =
        run("git add -A; git rm -rq --cached --ignore-unmatch generated logs/cache; git write-tree", folder, &copy);
    let mut files = listing(&repository, tree.trim().parse().unwrap());
    // A mode is staged if git was given it with a file, and the file or the one that it was moved from had another.
    for entry in staged.into_iter().filter(|entry| entry.mtime.seconds() != 0 && entry.mode >> 12 == 0o10) {
        let path = String::from_utf8(entry.path).unwrap();
        let moved = base.iter().find(|(from, (_, id))| *id == entry.id && !copy.join(from).is_file()).map(|(_, it)| it);
        let had = base.get(&path).or(moved.filter(|it| it.0 == entry.mode)).map_or(0o100_644, |it| it.0);
        if let Some(file) = files.get_mut(&path).filter(|file| entry.mode != had && file.0 >> 12 == 0o10) {
            file.0 = entry.mode;
        }
    }
    files
}

#[test]
fn a_turns_work_is_what_git_add_would_stage() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, home) = (folder.path(), Home::new(Some(folder.path().join("home"))).unwrap());
    let repo = Repo::new(folder, "repo");
    repo.commit(&[
        (".gitignore", "*.log\nlogs/\n"),
        ("src/.gitignore", "!keep.log\n"),
        (".gitattributes", "*.txt text\n"),
    ]);
    TRACKED.iter().for_each(|path| repo.write(path, format!("{path}\n")));
    run("chmod +x run.sh; git add -f .; git commit -m files", folder, &repo.path);
    repo.write(".git/info/exclude", "*.mine\n");
    repo.git(&["config", "core.excludesFile", "/dev/null"]);

    let (target, address) = ("main".parse().unwrap(), repo.address().parse().unwrap());
    let cache = block_on(RepoCache::open(&home, &address)).unwrap();
    let head = block_on(cache.fetch_branch("main")).unwrap();
    let store = git2::Repository::open_bare(cache.store()).unwrap();
    let checkout = Checkout { tree: tree_of(&store, head).unwrap(), head };
    let (stale_lock, never, plain_filters) = (Duration::ZERO, Vec::new(), Vec::new());
    let rules = CommitRules { stale_lock, max_new_bytes: 1 << 20, never, plain_filters, confined: true };

    for seed in seeds("WORK_SEEDS", 100) {
        let script = script(&mut Rng::with_seed(seed));
        let (acts, rules, top) = (script.clone(), rules.clone(), folder.to_owned());
        let turn = async {
            let mut slot =
                Slot::open(&cache, SlotClass::Author, checkout, &target, (&[], Kept::Reused), &|_| true).await?;
            let act = move || {
                run(SETUP, &top, &slot.files());
                slot.note_planted()?;
                run(&acts, &top, &slot.files());
                Ok(slot.commit(&rules, true))
            };
            reconvene::git::blocking(act).await
        };
        let saved = block_on(turn).unwrap();
        assert_eq!(saved.failure, None, "WORK_SEEDS=1@{seed}:\n{script}");
        let (ours, gits) = (listing(&store, saved.tree.into()), by_git(&script, folder));
        let [only_ours, only_gits] = [(&ours, &gits), (&gits, &ours)]
            .map(|(one, other)| Vec::from_iter(one.iter().filter(|&(path, file)| other.get(path) != Some(file))));
        assert_eq!(only_ours, only_gits, "WORK_SEEDS=1@{seed}:\n{script}");
    }
}
