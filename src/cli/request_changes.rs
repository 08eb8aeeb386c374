use anyhow::Result;
use clap::Args;

use super::context::Context;
use crate::plan::SubtaskId;
use crate::run::Review;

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
        let review = Review {
            request_changes: true,
            feedback: Some(self.message.into()),
            target_files: (!self.file.is_empty()).then(|| self.file.into_iter().map(Into::into).collect()),
            subtask_ids: self.subtask,
            ..Review::default()
        };
        let view = api.review(id, review).await?;
        context
            .print(&view, || format!("Sent back, with a fresh budget. To follow it:\n  reconvene wait {}", id.short()))
    }
}
