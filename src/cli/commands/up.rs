use anyhow::Result;
use clap::Args;

use crate::cli::client::context::Context;
use crate::cli::render::output::{self, table};
use crate::settings::WorkerSettings;
use crate::stack::{Stack, Wish};

/// Start the private stack in the background: Postgres, RabbitMQ with its console, and a worker
///
/// Worker settings are remembered. Run it again to change one, or to have the worker see a new PATH or agent key.
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene up --slots 8 --pass-env NPM_TOKEN")]
pub struct Up {
    /// Start only the two servers, for workers of your own
    #[arg(long)]
    no_worker: bool,
    /// Drop the settings that were remembered
    #[arg(long)]
    forget_settings: bool,
    #[command(flatten)]
    settings: Box<WorkerSettings>,
}

impl Up {
    pub async fn run(self, context: &Context) -> Result<()> {
        let wish =
            Wish { settings: &self.settings, forget_settings: self.forget_settings, without_worker: self.no_worker };
        let home = context.home()?;
        let why = if Stack::find(&home)?.is_some_and(|stack| stack.is_up()) {
            "Changing the worker. One that is being replaced first lets its jobs finish."
        } else {
            "Starting the private stack."
        };
        let stack = output::explaining(why, Stack::up(&home, Some(wish))).await?;
        let (at, folder) = (stack.addresses(), home.stack().display().to_string());
        let worker = match stack.settings.arguments().join(" ") {
            _ if self.no_worker => "none; start yours with `reconvene-worker`".to_owned(),
            flags if flags.is_empty() => "with the default settings".to_owned(),
            flags => format!("{flags} (--forget-settings drops these)"),
        };
        let rows = [
            ["API", &at.api_url],
            ["RabbitMQ console", &at.console_url],
            ["worker", &worker],
            ["data and logs", &folder],
        ];
        let rows = table("  ", rows.map(|row| row.map(String::from)));
        context.print(&at, || {
            format!("The private stack is up.\n{rows}\n`reconvene up --json` shows the token and the passwords.")
        })
    }
}
