//! A round's diff, with each file under the last subtask that changed it. Only its start is sent with the page.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::State as Shared;
use git2::{Delta, Diff, DiffDelta, DiffOptions, FileMode, Patch, Repository};
use reconvene::git;
use reconvene::run::{RefusalKind, RepoPath, Run, RunId, Span, SubtaskNo};
use reconvene::text::Text;
use reconvene::wire::DiffQuery;
use serde::Deserialize;

use super::lines::Lines;
use super::{Page, render};
use crate::web::auth::Caller;
use crate::web::error::Answer;
use crate::web::extract::{Id, Params};
use crate::web::{State, Web};

const ROWS_WITH_THE_PAGE: usize = 400;
const ROWS_AT_A_TIME: usize = 1_000;
const MOST_FILES: usize = 3_000;
const LARGEST_FILE: i64 = 8 << 20;

#[derive(Default)]
pub struct Changes {
    /// A file has no subtask when a merge followed a rename to it, or a revision took it back.
    by_subtask: HashMap<Option<SubtaskNo>, Vec<File>>,
    pub files: usize,
    pub left_out: usize,
    pub added: usize,
    pub removed: usize,
}

pub struct File {
    pub index: usize,
    pub path: RepoPath,
    pub notes: Vec<String>,
    pub added: usize,
    pub removed: usize,
    pub is_protected: bool,
    pub is_open: bool,
    rows: usize,
    pub lines: Option<Lines>,
    address: String,
}

impl File {
    pub fn name(&self) -> Text {
        Text::escaped(self.path.as_str())
    }

    /// Where its lines are fetched from, if it has any.
    pub fn source(&self) -> Option<String> {
        (self.rows > 0).then(|| format!("{}0", self.address))
    }
}

impl Changes {
    /// `query` names its round, so that the addresses in the page mean the same when the run has moved on.
    pub async fn load(web: Arc<Web>, run: Arc<Run>, query: DiffQuery) -> Answer<Self> {
        let (cache, span) = web.span(&run, &query).await?;
        Ok(cache.with(move |store| Self::read(&compare(store, span)?, &run, &query)).await?)
    }

    fn read(diff: &Diff, run: &Run, query: &DiffQuery) -> Result<Self> {
        let round = &run.rounds[query.round.context("the query names no round")?];
        let protected = run.protected_changes(round);
        let mut authors = HashMap::<_, Vec<_>>::new();
        for (subtask, work) in round.included.iter() {
            work.files.iter().for_each(|file| authors.entry(&file.path).or_default().push(*subtask));
        }
        let files = diff.deltas().len();
        let mut changes = Self { files, left_out: files.saturating_sub(MOST_FILES), ..Self::default() };
        for index in 0..files.min(MOST_FILES) {
            let patch = Patch::from_diff(diff, index)?;
            let (same, added, removed) = patch.as_ref().map(Patch::line_stats).transpose()?.unwrap_or_default();
            let delta = diff.get_delta(index).context("the diff lost a file")?;
            let (path, mut notes) = (path_of(&delta), notes(&delta));
            let mut others = authors.get(&path).cloned().unwrap_or_default();
            let chosen = others
                .iter()
                .rposition(|&n| query.subtask.as_ref().is_none_or(|id| run.planned(n).id.as_str() == &**id));
            let subtask = chosen.map(|place| others.remove(place));
            if !others.is_empty() {
                notes.push(format!("also changed by {}", reconvene::text::list(run.subtask_ids(&others))));
            }
            let is_protected = protected.contains_key(&path);
            let is_open = is_protected || delta.status() != Delta::Deleted && !is_lock_file(path.as_str());
            let (rows, address) = (same + added + removed, address(run.id, query, index));
            (changes.added, changes.removed) = (changes.added + added, changes.removed + removed);
            let file = File { index, path, notes, added, removed, is_protected, is_open, rows, lines: None, address };
            changes.by_subtask.entry(subtask).or_default().push(file);
        }

        let mut room = ROWS_WITH_THE_PAGE;
        for subtask in run.merge_order().into_iter().map(Some).chain([None]) {
            for file in changes.by_subtask.get_mut(&subtask).into_iter().flatten() {
                if file.is_open && (1..=room).contains(&file.rows) {
                    file.lines = Some(lines(diff, file.index, 0, &file.address)?);
                    room -= file.rows;
                }
            }
        }
        Ok(changes)
    }

    pub fn all(&self) -> impl Iterator<Item = &File> {
        self.by_subtask.values().flatten()
    }

    pub fn of(&self, subtask: Option<SubtaskNo>) -> &[File] {
        self.by_subtask.get(&subtask).map_or(&[], Vec::as_slice)
    }
}

fn compare(store: &Repository, span: Span) -> Result<Diff<'_>> {
    git::compare(store, span, DiffOptions::new().context_lines(30).max_size(LARGEST_FILE))
}

fn path_of(delta: &DiffDelta) -> RepoPath {
    RepoPath::from_bytes(delta.new_file().path_bytes().unwrap_or_default())
}

fn lines(diff: &Diff, index: usize, from: usize, address: &str) -> Result<Lines> {
    let patch = Patch::from_diff(diff, index)?.context("the file has no lines")?;
    Lines::of(&patch, path_of(&patch.delta()).as_str(), from..from.saturating_add(ROWS_AT_A_TIME), address)
}

fn is_lock_file(path: &str) -> bool {
    [".lock", "-lock.json", "-lock.yaml", "go.sum"].iter().any(|end| path.ends_with(end))
}

/// All about a change that its lines do not show.
fn notes(delta: &DiffDelta) -> Vec<String> {
    let (old, new) = (delta.old_file(), delta.new_file());
    let status = match delta.status() {
        Delta::Added => Some("new".to_owned()),
        Delta::Deleted => Some("deleted".to_owned()),
        Delta::Renamed => {
            old.path_bytes().map(|path| format!("was {}", Text::escaped(RepoPath::from_bytes(path).as_str())))
        }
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

fn address(run: RunId, query: &DiffQuery, file: usize) -> String {
    let pairs = [
        ("round", query.round.map(|round| round.to_string())),
        ("since_round", query.since_round.map(|round| round.to_string())),
        ("subtask", query.subtask.as_ref().map(ToString::to_string)),
        ("file", Some(file.to_string())),
    ];
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    query.extend_pairs(pairs.into_iter().filter_map(|(name, value)| Some((name, value?))));
    format!("/runs/{run}/lines?{}&from=", query.finish())
}

#[derive(Deserialize)]
pub struct Place {
    file: usize,
    from: usize,
}

pub async fn more_lines(
    Shared(web): State,
    _: Caller,
    Id(id): Id<RunId>,
    Params(query): Params<DiffQuery>,
    Params(Place { file, from }): Params<Place>,
) -> Page {
    let (cache, span) = web.span(&web.run(id).await?, &query).await?;
    let found = cache.with(move |store| {
        let diff = compare(store, span)?;
        (file < diff.deltas().len()).then(|| lines(&diff, file, from, &address(id, &query, file))).transpose()
    });
    render(&found.await?.ok_or_else(|| RefusalKind::NotFound.because("that diff has no such file"))?)
}
