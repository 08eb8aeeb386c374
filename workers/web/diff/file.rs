//! One file of a diff: what its heading says, and its lines, which are read from its two versions alone.

use anyhow::{Context, Result};
use git2::{Delta, Diff, DiffDelta, DiffOptions, FileMode, Oid, Patch, Repository};
use reconvene::run::RepoPath;
use reconvene::support::text::Text;

use super::lines::Lines;

const ROWS_AT_A_TIME: usize = 1_000;
const LARGEST_FILE: i64 = 8 << 20;

pub fn options() -> DiffOptions {
    let mut options = DiffOptions::new();
    options.context_lines(30).max_size(LARGEST_FILE);
    options
}

pub struct File {
    pub index: usize,
    pub path: RepoPath,
    /// The same, unless it was renamed.
    pub old_path: RepoPath,
    pub notes: Vec<String>,
    pub added: usize,
    pub removed: usize,
    pub rows: usize,
    pub is_protected: bool,
    /// Deleted, or a lock file.
    is_dull: bool,
    /// If they come with the page.
    pub lines: Option<Lines>,
    versions: [(Oid, FileMode); 2],
    /// Fetches its lines from the number that is put after it.
    address: String,
}

impl File {
    pub fn read(diff: &Diff, index: usize, address: String) -> Result<Self> {
        let patch = Patch::from_diff(diff, index)?;
        let (same, added, removed) = patch.as_ref().map(Patch::line_stats).transpose()?.unwrap_or_default();
        let delta = diff.get_delta(index).context("the diff lost a file")?;
        let sides = [delta.old_file(), delta.new_file()];
        let [old_path, path] = sides.each_ref().map(|side| RepoPath::from_bytes(side.path_bytes().unwrap_or_default()));
        Ok(Self {
            index,
            is_dull: delta.status() == Delta::Deleted || is_lock_file(path.as_str()),
            path,
            notes: notes(&delta, &old_path),
            old_path,
            added,
            removed,
            rows: same + added + removed,
            is_protected: false,
            lines: None,
            versions: sides.map(|side| (side.id(), side.mode())),
            address,
        })
    }

    pub fn name(&self) -> Text {
        Text::escaped(self.path.as_str())
    }

    pub fn is_open(&self) -> bool {
        self.is_protected || !self.is_dull
    }

    /// Where its lines are fetched from, if it has any.
    pub fn source(&self) -> Option<String> {
        (self.rows > 0).then(|| format!("{}0", self.address))
    }

    pub fn lines_from(&self, store: &Repository, from: usize) -> Result<Lines> {
        let [old, new] = self.versions.map(|(id, mode)| match mode {
            _ if id.is_zero() => Ok(Vec::new()),
            FileMode::Commit => Ok(format!("Subproject commit {id}\n").into_bytes()),
            _ => store.find_blob(id).map(|blob| blob.content().to_vec()),
        });
        let (old, new) = (old?, new?);
        let patch = Patch::from_buffers(&old, None, &new, None, Some(&mut options()))?;
        Lines::of(&patch, self.path.as_str(), from..from.saturating_add(ROWS_AT_A_TIME), &self.address)
    }
}

fn is_lock_file(path: &str) -> bool {
    [".lock", "-lock.json", "-lock.yaml", "go.sum"].iter().any(|end| path.ends_with(end))
}

/// All about a change that its lines do not show.
fn notes(delta: &DiffDelta, old_path: &RepoPath) -> Vec<String> {
    let (old, new) = (delta.old_file(), delta.new_file());
    let status = match delta.status() {
        Delta::Added => Some("new".to_owned()),
        Delta::Deleted => Some("deleted".to_owned()),
        Delta::Renamed => Some(format!("was {}", Text::escaped(old_path.as_str()))),
        _ => None,
    };
    let mode = match (old.mode(), new.mode()) {
        (_, FileMode::Link) => Some("symbolic link"),
        (_, FileMode::Commit) => Some("submodule"),
        (FileMode::BlobExecutable, FileMode::Blob) => Some("no longer executable"),
        (old, FileMode::BlobExecutable) if old != FileMode::BlobExecutable => Some("made executable"),
        _ => None,
    };
    let unreadable = delta.flags().is_binary().then_some("binary or over 8 MiB: not shown");
    status.into_iter().chain([mode, unreadable].into_iter().flatten().map(str::to_owned)).collect()
}
