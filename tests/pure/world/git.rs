//! A model of git: a file is one number, and two different changes to it conflict.

use reconvene::run::*;

/// A file's contents.
pub type Blob = u32;
pub const ABSENT: Blob = 0;

type Files = [Blob; 48];

#[derive(Default)]
pub struct Git {
    /// A path's place here is its place in every tree.
    paths: Vec<RepoPath>,
    trees: Vec<Files>,
    /// Each commit's tree and parent.
    commits: Vec<(TreeId, Option<CommitId>)>,
    blobs: Blob,
    /// The target branch, oldest commit first.
    pub target: Vec<CommitId>,
}

fn hash(index: usize) -> [u8; 20] {
    let mut bytes = [1; 20];
    bytes[..4].copy_from_slice(&(index as u32).to_le_bytes());
    bytes
}

fn index(bytes: [u8; 20]) -> usize {
    u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]) as usize
}

fn intern<T: PartialEq>(known: &mut Vec<T>, item: T) -> usize {
    known.iter().rposition(|other| *other == item).unwrap_or_else(|| {
        known.push(item);
        known.len() - 1
    })
}

impl Git {
    pub fn with_files(paths: &[&str]) -> Self {
        let mut git = Self::default();
        let empty = git.store([ABSENT; _]);
        let tree = paths.iter().fold(empty, |tree, path| git.touch(tree, path));
        git.target = vec![CommitId(hash(intern(&mut git.commits, (tree, None))))];
        git
    }

    fn store(&mut self, files: Files) -> TreeId {
        TreeId(hash(intern(&mut self.trees, files)))
    }

    fn files(&self, tree: TreeId) -> Files {
        self.trees[index(tree.0)]
    }

    pub fn commit(&mut self, tree: TreeId, parent: CommitId) -> CommitId {
        CommitId(hash(intern(&mut self.commits, (tree, Some(parent)))))
    }

    pub fn tree_of(&self, commit: CommitId) -> TreeId {
        self.commits[index(commit.0)].0
    }

    pub fn tip(&self) -> CommitId {
        self.target[self.target.len() - 1]
    }

    pub fn read(&self, tree: TreeId, path: &str) -> Blob {
        self.paths.iter().position(|known| known.as_str() == path).map_or(ABSENT, |place| self.files(tree)[place])
    }

    pub fn write(&mut self, tree: TreeId, path: &str, blob: Blob) -> TreeId {
        let mut files = self.files(tree);
        files[intern(&mut self.paths, RepoPath::from_bytes(path.as_bytes()))] = blob;
        self.store(files)
    }

    /// Gives the file contents that no file has had.
    pub fn touch(&mut self, tree: TreeId, path: &str) -> TreeId {
        self.blobs += 1;
        self.write(tree, path, self.blobs)
    }

    /// Somebody else commits to the target.
    pub fn move_target(&mut self, path: &str) {
        let tree = self.touch(self.tree_of(self.tip()), path);
        let commit = self.commit(tree, self.tip());
        self.target.push(commit);
    }

    pub fn changed_files(&self, span: Span) -> Vec<FileChange> {
        let (old, new) = (self.files(span.base), self.files(span.tree));
        let change = |place: usize| FileChange {
            path: self.paths[place].clone(),
            blob: (new[place] != ABSENT).then(|| BlobId(hash(new[place] as usize))),
            is_new: old[place] == ABSENT,
        };
        (0..self.paths.len()).filter(|&place| old[place] != new[place]).map(change).collect()
    }

    /// A three-way merge, and the paths that conflict. At those, the change wins.
    pub fn carry(&mut self, onto: TreeId, span: Span) -> (TreeId, Vec<RepoPath>) {
        let (mut merged, old, new) = (self.files(onto), self.files(span.base), self.files(span.tree));
        let mut conflicts = Vec::new();
        for place in (0..self.paths.len()).filter(|&place| old[place] != new[place]) {
            if merged[place] != old[place] && merged[place] != new[place] {
                conflicts.push(self.paths[place].clone());
            }
            merged[place] = new[place];
        }
        (self.store(merged), conflicts)
    }

    /// A layer that conflicts is left out, with all that depends on it.
    pub fn merge_layers(&mut self, start: TreeId, layers: &[Layer], run: &Run) -> Result<TreeId, Vec<Conflict>> {
        let (mut tree, mut conflicts, mut left_out) = (start, Vec::new(), Vec::new());
        for &Layer { subtask, span } in layers {
            if run.subtasks[subtask].depends_on.iter().any(|dependency| left_out.contains(dependency)) {
                left_out.push(subtask);
                continue;
            }
            match self.carry(tree, span) {
                (merged, paths) if paths.is_empty() => tree = merged,
                (_, paths) => {
                    left_out.push(subtask);
                    conflicts.push(Conflict { subtask, paths });
                }
            }
        }
        if conflicts.is_empty() { Ok(tree) } else { Err(conflicts) }
    }
}
