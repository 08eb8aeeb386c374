use anyhow::Result;
use clap::{Args, Subcommand};

use crate::cli::client::context::Context;
use crate::cli::project::Project;
use crate::cli::render::output::table;
use crate::wire::{Note, NoteList, NoteQuery};

/// List and delete the lessons that the scribe has written, which later runs' prompts carry
#[derive(Args)]
#[command(after_help = "Examples:\n  reconvene notes --repo .\n  reconvene notes delete 12")]
pub struct Notes {
    #[command(subcommand)]
    action: Option<Action>,
    /// Only those for this folder or git URL
    #[arg(long, global = true)]
    repo: Option<String>,
}

#[derive(Subcommand)]
enum Action {
    /// List them, newest first. This is the default
    #[command(after_help = "Example:\n  reconvene notes list --repo .")]
    List,
    /// Delete one
    #[command(after_help = "Example:\n  reconvene notes delete 12")]
    Delete {
        /// The number in the list
        id: i64,
    },
}

impl Notes {
    pub async fn run(self, context: &Context) -> Result<()> {
        let api = context.api().await?;
        if let Some(Action::Delete { id }) = self.action {
            api.delete(&format!("notes/{id}")).await?;
            return context.print(&serde_json::json!({ "deleted": id }), || "The note is deleted.");
        }
        let mut query = NoteQuery::default();
        if self.repo.is_some() {
            query.repo = Some(Project::find(self.repo.as_deref()).await?.address.to_string().into());
        }
        let NoteList { mut notes, mut next } = api.get("notes", &query).await?;
        while next.is_some() {
            let page: NoteList = api.get("notes", &NoteQuery { after: next, ..query.clone() }).await?;
            notes.extend(page.notes);
            next = page.next;
        }
        let row = |note: &Note| [note.id.to_string(), note.repo.clone(), note.note.to_string()];
        context.print(&notes, || {
            if notes.is_empty() { "There are no notes.".to_owned() } else { table("", notes.iter().map(row)) }
        })
    }
}
