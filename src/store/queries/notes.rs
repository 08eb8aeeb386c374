//! The scribe's lessons, by repository.

use anyhow::Result;
use diesel::prelude::*;
use diesel_async::{AsyncPgConnection, RunQueryDsl};
use uuid::Uuid;

use crate::plan::RepoId;
use crate::run::{Run, RunId, Time};
use crate::store::handle::Store;
use crate::store::tables::notes;
use crate::support::text::Text;
use crate::wire::Note;

pub(crate) async fn insert(connection: &mut AsyncPgConnection, run: &Run, lessons: &[Text]) -> Result<()> {
    if lessons.is_empty() {
        return Ok(());
    }
    let repo = run.repo.id().to_string();
    let row =
        |note: &Text| (notes::repo.eq(repo.clone()), notes::note.eq(note.to_string()), notes::run_id.eq(run.id.0));
    diesel::insert_into(notes::table).values(lessons.iter().map(row).collect::<Vec<_>>()).execute(connection).await?;
    Ok(())
}

impl Store {
    /// Newest first, for one repository or for all. `after` is the last of the page before.
    pub async fn notes(&self, repo: Option<&RepoId>, after: Option<i64>, limit: i64) -> Result<Vec<Note>> {
        let mut query = notes::table
            .filter(notes::id.lt(after.unwrap_or(i64::MAX)))
            .order(notes::id.desc())
            .limit(limit)
            .into_boxed();
        if let Some(repo) = repo {
            query = query.filter(notes::repo.eq(repo.as_str()));
        }
        let rows: Vec<(i64, String, String, Uuid, Time)> = query.load(&mut self.connection().await?).await?;
        let note = |(id, repo, note, run, created_at): (_, _, String, _, _)| Note {
            id,
            repo,
            note: note.into(),
            run_id: RunId(run),
            created_at,
        };
        Ok(rows.into_iter().map(note).collect())
    }

    /// False if there is no such note.
    pub async fn delete_note(&self, id: i64) -> Result<bool> {
        Ok(diesel::delete(notes::table.find(id)).execute(&mut self.connection().await?).await? == 1)
    }
}
