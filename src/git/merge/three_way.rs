//! Three-way merges of trees, with no checkout.

use std::collections::BTreeSet;

use anyhow::Result;
use git2::{Blob, Index, IndexConflict, MergeFileInput, MergeFileOptions, MergeFileResult, Repository, Tree};

use super::moved_folders::left_behind;
use super::overlay::Overlay;
use crate::git::objects::attributes::with_attributes;
use crate::git::objects::tree::{Change, Edits, Entry, as_path, difference, edit, entry_at, has_any_below};
use crate::run::{Conflict, Layer, RepoPath, Run, Span, TreeId};

const FILE_AND_FOLDER: &str = "a file on one side and a folder on the other; the file has `~file` added";

/// A path that did not merge cleanly, and what was left there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Clash {
    pub path: RepoPath,
    pub what: &'static str,
}

pub struct Carried {
    /// With conflict markers in the files, if there are clashes.
    pub tree: TreeId,
    pub clashes: Vec<Clash>,
    pub contested: Vec<Contested>,
}

/// The versions of a file that did not merge.
#[derive(Clone)]
pub struct Contested {
    pub(crate) path: Vec<u8>,
    pub(crate) ancestor: Option<Entry>,
    pub(crate) base: Option<Entry>,
    pub(crate) own: Option<Entry>,
}

impl From<TreeId> for Carried {
    fn from(tree: TreeId) -> Self {
        Self { tree, clashes: Vec::new(), contested: Vec::new() }
    }
}

/// Merges the layers onto `start`, in order. One that conflicts is left out, with all that depends on it.
pub fn merge_layers(
    repository: &Repository,
    start: TreeId,
    layers: &[Layer],
    run: &Run,
) -> Result<Result<TreeId, Vec<Conflict>>> {
    let mut merged = Overlay::new(repository, start)?;
    let (mut conflicts, mut left_out) = (Vec::new(), BTreeSet::new());
    for &Layer { subtask, span } in layers {
        if !left_out.is_empty()
            && run.subtasks[subtask].depends_on.iter().any(|dependency| left_out.contains(dependency))
        {
            left_out.insert(subtask);
        } else if !merged.take_if_untouched(span)? {
            let carried = three_way(repository, merged.write()?, span)?;
            if carried.clashes.is_empty() {
                merged = Overlay::new(repository, carried.tree)?;
            } else {
                left_out.insert(subtask);
                conflicts
                    .push(Conflict { subtask, paths: carried.clashes.into_iter().map(|clash| clash.path).collect() });
            }
        }
    }
    Ok(if conflicts.is_empty() { Ok(merged.write()?) } else { Err(conflicts) })
}

/// The change `span`, made to the tree `onto` instead of to its own base.
pub fn carry(repository: &Repository, onto: TreeId, span: Span) -> Result<Carried> {
    if onto == span.base {
        return Ok(span.tree.into());
    }
    let mut merged = Overlay::new(repository, onto)?;
    if merged.take_if_untouched(span)? {
        return Ok(merged.write()?.into());
    }
    three_way(repository, onto, span)
}

/// Of a base that was rewritten away only the changed paths are known. The rest is taken to be as `onto` has it.
fn three_way(repository: &Repository, onto: TreeId, span: Span) -> Result<Carried> {
    let is_lacking = |error: &anyhow::Error| {
        error.downcast_ref().is_some_and(|error: &git2::Error| error.code() == git2::ErrorCode::NotFound)
    };
    match merge_whole_trees(repository, onto, span) {
        Err(error) if is_lacking(&error) => {
            let changes = difference(repository, span)?.files;
            let with = |side: fn(&Change) -> Option<Entry>| {
                edit(repository, onto.into(), &changes.iter().map(|it| (it.path.clone(), side(it))).collect())
            };
            let known = Span { base: with(|change| change.old)?.into(), tree: with(|change| change.new)?.into() };
            merge_whole_trees(repository, onto, known)
        }
        merged => merged,
    }
}

fn merge_whole_trees(repository: &Repository, onto: TreeId, span: Span) -> Result<Carried> {
    let base = repository.find_tree(span.base.into())?;
    let (mut clashes, mut leftovers, mut contested) = (BTreeSet::new(), Vec::new(), Vec::new());
    let [ours, theirs] = make_way_for_folders(repository, span.base, [onto, span.tree], &mut clashes)?;
    let merge = || Ok(repository.merge_trees(&base, &ours, &theirs, None)?);
    let mut index = with_attributes(repository, &ours, &difference(repository, span)?.files, merge)?;
    let conflicts: Vec<IndexConflict> = index.conflicts()?.collect::<Result<_, _>>()?;
    for (moving, adding) in [(&ours, &theirs), (&theirs, &ours)] {
        let what = "one side adds it, and the other moves its folder; move it too if it belongs there";
        let paths = left_behind(repository, &base, moving, adding)?;
        clashes.extend(paths.iter().map(|path| Clash { path: RepoPath::from_bytes(path), what }));
    }
    for conflict in conflicts {
        let Some(path) = [&conflict.their, &conflict.our, &conflict.ancestor].into_iter().flatten().next() else {
            continue;
        };
        let path = path.path.clone();
        index.conflict_remove(as_path(&path))?;
        let [ancestor, base, own] =
            [&conflict.ancestor, &conflict.our, &conflict.their].map(|side| side.as_ref().map(Entry::in_index));
        let versions = Contested { path: path.clone(), ancestor, base, own };
        let (entry, what) = leftover(repository, &versions)?;
        contested.push(versions);
        clashes.insert(Clash { path: RepoPath::from_bytes(&path), what });
        leftovers.extend(entry.map(|entry| (path, entry)));
    }
    set_files_aside(&mut index, &mut leftovers)?;
    let clean = repository.find_tree(index.write_tree_to(repository)?)?;

    let mut edits = Edits::new();
    let taken: Edits = leftovers.iter().map(|(path, entry)| (path.clone(), Some(*entry))).collect();
    for (mut path, entry) in leftovers {
        if has_any_below(&taken, &path) || entry_at(&clean, &path).is_some_and(Entry::is_folder) {
            let shown = RepoPath::from_bytes(&path);
            clashes.retain(|clash| clash.path != shown);
            clashes.insert(Clash { path: shown, what: FILE_AND_FOLDER });
            path.extend(b"~file");
        }
        edits.insert(path, Some(entry));
    }
    let tree = edit(repository, clean.id(), &edits)?.into();
    Ok(Carried { tree, clashes: clashes.into_iter().collect(), contested })
}

/// Renames a file that one side adds where the other adds files to a folder. libgit2 may drop either, and call it clean.
fn make_way_for_folders<'a>(
    repository: &'a Repository,
    base: TreeId,
    sides: [TreeId; 2],
    clashes: &mut BTreeSet<Clash>,
) -> Result<[Tree<'a>; 2]> {
    let added = |tree| -> Result<Edits> {
        let changes = difference(repository, Span { base, tree })?.files;
        Ok(changes.into_iter().filter(|change| change.old.is_none()).map(|it| (it.path, it.new)).collect())
    };
    let added = [added(sides[0])?, added(sides[1])?];
    let mut cleared = |side: usize| -> Result<Tree<'a>> {
        let mut edits = Edits::new();
        for (path, entry) in added[side].iter().filter(|(path, _)| has_any_below(&added[1 - side], path)) {
            clashes.insert(Clash { path: RepoPath::from_bytes(path), what: FILE_AND_FOLDER });
            edits.extend([(path.clone(), None), ([path, &b"~file"[..]].concat(), *entry)]);
        }
        Ok(repository.find_tree(edit(repository, sides[side].into(), &edits)?)?)
    };
    Ok([cleared(0)?, cleared(1)?])
}

/// Takes out the files that stand where a conflicted path needs a folder, so that neither silently replaces the other.
fn set_files_aside(index: &mut Index, leftovers: &mut Vec<(Vec<u8>, Entry)>) -> Result<()> {
    let folders =
        leftovers.iter().flat_map(|(path, _)| memchr::memchr_iter(b'/', path).map(|slash| path[..slash].to_vec()));
    for folder in folders.collect::<BTreeSet<_>>() {
        if let Some(file) = index.get_path(as_path(&folder), 0) {
            index.remove_path(as_path(&folder))?;
            leftovers.push((folder, Entry::in_index(&file)));
        }
    }
    Ok(())
}

/// What to leave at a conflicted path for its author to resolve.
fn leftover(repository: &Repository, versions: &Contested) -> Result<(Option<Entry>, &'static str)> {
    let &Contested { base, own: work, .. } = versions;
    let work = match (base, work) {
        (Some(_), Some(work)) => work,
        (Some(_), None) => {
            return Ok((
                base,
                "your work deletes or moves it, but the base has changed it; the base's version is there",
            ));
        }
        (None, Some(_)) => {
            return Ok((work, "your work has it, but the base deletes or moves it; your version is there"));
        }
        (None, None) => return Ok((None, "both sides moved or deleted it, in different ways")),
    };
    let Some(merged) = versions.with_markers(repository, 7)? else {
        return Ok((
            Some(work),
            "both sides changed it and it is not text; your version is there, and the base's is in HEAD",
        ));
    };
    let what = if merged.is_automergeable() {
        "both sides changed it, and `.gitattributes` forbids a merge by lines; check the one that is there"
    } else {
        "both sides changed it; see the conflict markers"
    };
    Ok((Some(Entry { oid: repository.blob(merged.content())?, mode: work.mode }), what))
}

impl Contested {
    /// None if a side is not text. One that lacks the file counts as empty.
    pub(crate) fn with_markers(&self, repository: &Repository, size: u16) -> Result<Option<MergeFileResult>> {
        let texts = [self.ancestor, self.base, self.own].map(|entry| entry?.text(repository));
        if self.base.is_some() != texts[1].is_some() || self.own.is_some() != texts[2].is_some() {
            return Ok(None);
        }
        let [ancestor, base, own] = texts.each_ref().map(|text| {
            let mut input = MergeFileInput::new();
            input.content(text.as_ref().map_or(b"", Blob::content));
            input
        });
        let mut options = MergeFileOptions::new();
        options.our_label("the base")?.their_label("your earlier work")?.marker_size(size);
        Ok(Some(git2::merge_file(&ancestor, &base, &own, Some(&mut options))?))
    }
}
