use anyhow::Result;
use clap::Args;

use crate::cli::client::context::Context;
use crate::cli::render::output;
use crate::plan::SubtaskId;
use crate::run::{Review, match_hints};
use crate::support::text::{Text, list};

/// Send the work back, with a fresh budget
///
/// With no --file and no --subtask, every subtask goes back.
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene request-changes 3f2a -m \"Quote the fields\" --file src/csv.rs")]
pub struct RequestChanges {
    /// The run's id, or its start
    run: String,
    /// What to change
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: String,
    /// Send back the subtasks that changed this file, folder or glob
    #[arg(long, value_name = "PATH")]
    file: Vec<String>,
    /// Send back this subtask
    #[arg(long, value_name = "ID")]
    subtask: Vec<SubtaskId>,
}

impl RequestChanges {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (api, id) = context.find(&self.run).await?;
        let (files, names_subtasks) = (Vec::from_iter(self.file.into_iter().map(Text::from)), !self.subtask.is_empty());
        let review = Review {
            request_changes: true,
            feedback: Some(self.message.into()),
            target_files: (!files.is_empty()).then(|| files.clone()),
            subtask_ids: self.subtask,
            ..Review::default()
        };
        let view = api.review(id, review).await?;
        let changed = || view.subtasks.iter().flat_map(|subtask| &subtask.files);
        let missed = Vec::from_iter(files.chunks(1).filter(|file| match_hints(file, changed()).is_empty()).flatten());
        if !missed.is_empty() {
            let effect = if missed.len() < files.len() || names_subtasks { "" } else { ", so every subtask goes back" };
            output::note(format!("No subtask changed {}{effect}.", list(missed)));
        }
        context
            .print(&view, || format!("Sent back, with a fresh budget. To follow it:\n  reconvene wait {}", id.short()))
    }
}
