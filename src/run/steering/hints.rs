//! Matching file hints, as people and models write them, against the paths that subtasks changed.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use globset::GlobBuilder;
use regex::Regex;

use crate::run::RepoPath;
use crate::support::text::Text;

/// Where agents and gates see the repository.
pub const WORKSPACE: &str = "/workspace";

/// Those of `paths` that any of the hints means.
pub fn match_hints<'a>(hints: &[Text], paths: impl IntoIterator<Item = &'a RepoPath>) -> BTreeSet<&'a RepoPath> {
    let index = PathIndex::new(paths);
    hints.iter().flat_map(|hint| index.find(hint.trim())).collect()
}

struct PathIndex<'a> {
    all: BTreeSet<&'a RepoPath>,
    /// By the whole path, and by each folder that holds it.
    from_top: HashMap<&'a str, Vec<&'a RepoPath>>,
    /// The same with leading folders left off.
    from_within: HashMap<&'a str, Vec<&'a RepoPath>>,
}

impl<'a> PathIndex<'a> {
    fn new(paths: impl IntoIterator<Item = &'a RepoPath>) -> Self {
        let mut index =
            Self { all: paths.into_iter().collect(), from_top: HashMap::new(), from_within: HashMap::new() };
        for &path in &index.all {
            for part in path.with_folders() {
                index.from_top.entry(part).or_default().push(path);
                tails(part).for_each(|tail| index.from_within.entry(tail).or_default().push(path));
            }
        }
        index
    }

    fn find(&self, written: &str) -> Vec<&'a RepoPath> {
        let hint = tidy(written);
        let exact = || self.from_top.get(written).or_else(|| self.from_top.get(hint.as_str()));
        let shorter = || self.from_within.get(hint.as_str());
        // Another machine's absolute path, or `b/` from a diff. The longest tail that is a changed file wins.
        let longer = || tails(&hint).find_map(|tail| self.from_top.get(tail).filter(|found| found[0].as_str() == tail));
        match exact().or_else(shorter).or_else(longer) {
            Some(found) => found.clone(),
            None if hint.contains(['*', '?', '[', '{']) => self.glob(&hint),
            // Tried last, because a name may itself hold a space.
            None if written.contains(' ') => written.split_whitespace().flat_map(|word| self.find(word)).collect(),
            None => Vec::new(),
        }
    }

    fn glob(&self, hint: &str) -> Vec<&'a RepoPath> {
        let matching = |pattern: String| {
            // Unlike a single matcher, a set reports a pattern that is too large instead of panicking.
            let glob = GlobBuilder::new(&pattern).literal_separator(true).build().ok()?;
            let set = globset::GlobSet::new([glob]).ok()?;
            let hit = |path: &&RepoPath| path.with_folders().any(|part| set.is_match(part));
            Some(self.all.iter().copied().filter(hit).collect::<Vec<_>>()).filter(|found| !found.is_empty())
        };
        matching(hint.to_owned()).or_else(|| matching(format!("**/{hint}"))).unwrap_or_default()
    }
}

/// `b/c` and `c`, for `a/b/c`.
fn tails(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[at + 1..])
}

fn tidy(written: &str) -> String {
    static POSITION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:(?::L?\d+(?:-L?\d+)?)+:?|::.+|#L\d+(?:-L?\d+)?|\(\d+(?:,\d+)?\))$").expect("a valid pattern")
    });
    let path = POSITION.replace(written, "").replace('\\', "/");
    let path = path.strip_prefix(WORKSPACE).filter(|rest| rest.starts_with('/')).unwrap_or(&path);
    path.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/")
}
