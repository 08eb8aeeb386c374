use anyhow::Result;
use clap::Args;

use crate::cli::client::context::Context;
use crate::cli::render::output;
use crate::stack::Stack;

/// Stop the private stack. Its data stays, and runs go on at the next start
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene down")]
pub struct Down;

impl Down {
    pub async fn run(self, context: &Context) -> Result<()> {
        let why = "Stopping. Running jobs get the worker's --grace to finish, and are then saved.";
        let stopped = output::explaining(why, Stack::down(&context.home()?)).await?;
        let words =
            if stopped { "The private stack is down. Its data is kept." } else { "The private stack was not running." };
        context.print(&serde_json::json!({ "stopped": stopped }), || words)
    }
}
