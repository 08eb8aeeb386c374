//! Cutting an approved change into commits, each with its subtask's own lines.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use anyhow::Result;
use git2::Repository;

use crate::git::carry;
use crate::git::objects::tree::{Change, Edits, Entry, difference, edit, entry_at};
use crate::run::{Round, Span, SubtaskNo, TreeId};

/// One commit.
pub(super) struct Step {
    /// Places in the round's `included`, in order.
    pub members: BTreeSet<usize>,
    pub tree: TreeId,
}

/// Work that cannot be committed yet, because it shows something that a later subtask takes out again.
#[derive(Default)]
struct Held {
    members: BTreeSet<usize>,
    edits: Edits,
    unapproved: HashSet<Vec<u8>>,
}

/// The last step's tree is the approved one. A subtask comes with or after all that it depends on.
pub(super) fn steps(repository: &Repository, round: &Round, approved: Span) -> Result<Vec<Step>> {
    let mut allowed = Allowed::new(repository, approved)?;
    let places: HashMap<SubtaskNo, usize> = round.subtasks().copied().zip(0..).collect();
    let (mut steps, mut held) = (Vec::<Step>::new(), Vec::<Held>::new());
    let (mut merged, mut committed) = (approved.base, approved.base);
    for (place, (_, work)) in round.included.iter().enumerate() {
        let next = carry(repository, merged, work.span)?.tree;
        let changes = difference(repository, Span { base: merged, tree: next })?.files;
        merged = next;
        let is_bound_to = |earlier: &mut Held| {
            work.depends_on.iter().filter_map(|it| places.get(it)).any(|it| earlier.members.contains(it))
                || changes.iter().any(|change| earlier.edits.contains_key(&change.path))
        };
        let mut group = held.extract_if(.., is_bound_to).reduce(Held::join).unwrap_or_default();
        group.members.insert(place);
        for change in changes {
            if allowed.allows(&change) {
                group.unapproved.remove(&change.path);
            } else {
                group.unapproved.insert(change.path.clone());
            }
            group.edits.insert(change.path, change.new);
        }
        if !group.unapproved.is_empty() {
            held.push(group);
            continue;
        }
        let tree = if held.is_empty() { merged } else { edit(repository, committed.into(), &group.edits)?.into() };
        if tree != committed {
            steps.push(Step { members: group.members, tree });
            committed = tree;
        }
    }
    // On a target that has moved, the parts need not merge quite as the whole did.
    let rest = held.into_iter().reduce(Held::join).map(|rest| rest.members);
    let members = rest.or_else(|| steps.pop().map(|last| last.members)).unwrap_or_default();
    if steps.last().map_or(approved.base, |last| last.tree) != approved.tree {
        steps.push(Step { members, tree: approved.tree });
    }
    Ok(steps)
}

impl Held {
    fn join(mut self, other: Self) -> Self {
        self.members.extend(other.members);
        self.edits.extend(other.edits);
        self.unapproved.extend(other.unapproved);
        self
    }
}

/// What history may show: the names, files and lines that the approved change has on either side.
struct Allowed<'a> {
    repository: &'a Repository,
    base: git2::Tree<'a>,
    paths: HashSet<Vec<u8>>,
    files: HashMap<git2::Oid, Entry>,
    /// Read only when some file is in between.
    lines: Option<HashSet<u64>>,
    hasher: RandomState,
}

impl<'a> Allowed<'a> {
    fn new(repository: &'a Repository, approved: Span) -> Result<Self> {
        let changes = difference(repository, approved)?.files;
        let files = changes.iter().flat_map(|it| [it.old, it.new]).flatten().map(|it| (it.oid, it)).collect();
        let (base, paths) = (repository.find_tree(approved.base.into())?, changes.into_iter().map(|it| it.path));
        Ok(Self { repository, base, paths: paths.collect(), files, lines: None, hasher: RandomState::new() })
    }

    fn allows(&mut self, Change { path, new, .. }: &Change) -> bool {
        if !self.paths.contains(path) {
            return *new == entry_at(&self.base, path);
        }
        let Some(new) = new.filter(|new| !self.files.contains_key(&new.oid)) else { return true };
        let (repository, hasher) = (self.repository, &self.hasher);
        let lines_of = |entry: &Entry| {
            let blob = entry.text(repository)?;
            Some(blob.content().split(|&byte| byte == b'\n').map(|line| hasher.hash_one(line)).collect::<Vec<_>>())
        };
        let known = self.lines.get_or_insert_with(|| self.files.values().filter_map(lines_of).flatten().collect());
        lines_of(&new).is_some_and(|lines| lines.iter().all(|line| known.contains(line)))
    }
}
