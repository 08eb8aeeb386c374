//! A round's diff, with each file under the last subtask that changed it. Only its start is sent with the page.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use axum::extract::State as Shared;
use git2::Repository;
use reconvene::git::{self, RepoCache};
use reconvene::run::{RefusalKind, Round, Run, RunId, Span, SubtaskNo, Time};
use reconvene::wire::DiffQuery;
use serde::Deserialize;

use super::file::{self, File};
use crate::web::api::changes::round;
use crate::web::auth::Caller;
use crate::web::error::Answer;
use crate::web::extract::{Id, Params};
use crate::web::pages::{Page, render};
use crate::web::{State, Web};

const ROWS_WITH_THE_PAGE: usize = 400;
const MOST_FILES: usize = 3_000;

/// The address of its lines, and when its run began. A round's work never changes, so neither does what this names.
pub type Comparison = (String, Time);

#[derive(Default)]
pub struct Changes {
    /// In the order of the diff.
    pub listed: Vec<File>,
    /// A file has no subtask when a merge followed a rename to it, or a revision took it back.
    by_subtask: HashMap<Option<SubtaskNo>, Vec<usize>>,
    pub files: usize,
    pub left_out: usize,
    pub added: usize,
    pub removed: usize,
}

impl Changes {
    /// With the store that holds their files.
    pub async fn load(web: Arc<Web>, run: Arc<Run>, query: DiffQuery) -> Answer<(RepoCache, Arc<Self>)> {
        // The round is named, so that the addresses in the page mean the same when the run has moved on.
        let query = DiffQuery { round: query.round.or(run.state.round), ..query };
        let (round, (cache, span)) = (round(&run, query.round)?, web.span(&run, &query).await?);
        let comparison = (address(run.id, &query), run.state.created_at);
        let read = move |store: &Repository| Self::read(store, span, (&run, &round), &query).map(Arc::new);
        let changes = web.kept.changes.get(comparison, async { Ok(cache.with(read).await?) }).await?;
        Ok((cache, changes))
    }

    fn read(store: &Repository, span: Span, (run, round): (&Run, &Round), query: &DiffQuery) -> Result<Self> {
        let diff = git::compare(store, span, &mut file::options())?;
        let (protected, address) = (run.protected_changes(round), address(run.id, query));
        let mut authors = HashMap::<_, Vec<_>>::new();
        for (subtask, work) in round.included.iter() {
            work.files.iter().for_each(|file| authors.entry(&file.path).or_default().push(*subtask));
        }
        let files = diff.deltas().len();
        let mut changes = Self { files, left_out: files.saturating_sub(MOST_FILES), ..Self::default() };
        for index in 0..files.min(MOST_FILES) {
            let mut file = File::read(&diff, index, format!("{address}&file={index}&from="))?;
            let mut others = authors.get(&file.path).cloned().unwrap_or_default();
            let chosen = others
                .iter()
                .rposition(|&n| query.subtask.as_ref().is_none_or(|id| run.planned(n).id.as_str() == &**id));
            let subtask = chosen.map(|place| others.remove(place));
            if !others.is_empty() {
                file.notes
                    .push(format!("also changed by {}", reconvene::support::text::list(run.subtask_ids(&others))));
            }
            file.is_protected = protected.contains_key(&file.path) || protected.contains_key(&file.old_path);
            (changes.added, changes.removed) = (changes.added + file.added, changes.removed + file.removed);
            changes.by_subtask.entry(subtask).or_default().push(index);
            changes.listed.push(file);
        }

        let mut room = ROWS_WITH_THE_PAGE;
        for subtask in run.merge_order().into_iter().map(Some).chain([None]) {
            for &index in changes.by_subtask.get(&subtask).into_iter().flatten() {
                let file = &mut changes.listed[index];
                if file.is_open() && (1..=room).contains(&file.rows) {
                    file.lines = Some(file.lines_from(store, 0)?);
                    room -= file.rows;
                }
            }
        }
        Ok(changes)
    }

    pub fn of(&self, subtask: Option<SubtaskNo>) -> Vec<&File> {
        self.by_subtask.get(&subtask).into_iter().flatten().map(|&index| &self.listed[index]).collect()
    }
}

fn address(run: RunId, query: &DiffQuery) -> String {
    let pairs = [
        ("round", query.round.map(|round| round.to_string())),
        ("since_round", query.since_round.map(|round| round.to_string())),
        ("subtask", query.subtask.as_ref().map(ToString::to_string)),
    ];
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    query.extend_pairs(pairs.into_iter().filter_map(|(name, value)| Some((name, value?))));
    format!("/runs/{run}/lines?{}", query.finish())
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
    let run = web.run(id).await?;
    let (cache, changes) = Changes::load(web, run, query).await?;
    let found = cache.with(move |store| changes.listed.get(file).map(|file| file.lines_from(store, from)).transpose());
    render(&found.await?.ok_or_else(|| RefusalKind::NotFound.because("that diff has no such file"))?)
}
