use anyhow::Result;
use clap::Args;

use super::context::Context;
use crate::stack::Stack;

/// Stop the private stack. Its data stays, and runs go on at the next start
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene down")]
pub struct Down;

impl Down {
    pub async fn run(self, context: &Context) -> Result<()> {
        let stopped = Stack::down(&context.home()?).await?;
        let words =
            if stopped { "The private stack is down. Its data is kept." } else { "The private stack was not running." };
        context.print(&serde_json::json!({ "stopped": stopped }), || words)
    }
}
