use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::Result;
use clap::Args;

use crate::cli::client::context::Context;
use crate::cli::render::output;

/// Open a run, or the inbox, in the browser, signed in
///
/// The address that it prints signs one browser in, once, within five minutes.
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene open 3f2a")]
pub struct Open {
    /// The run's id, or its start [default: the inbox]
    run: Option<String>,
    /// Only print the address
    #[arg(long)]
    print: bool,
    /// The program that opens it
    #[arg(long, env = "BROWSER", value_name = "PROGRAM", default_value = "xdg-open")]
    browser: String,
}

impl Open {
    pub async fn run(self, context: &Context) -> Result<()> {
        let api = context.api().await?;
        let path = match &self.run {
            Some(name) => format!("runs/{}", api.view(api.resolve(name).await?).await?.summary.id),
            None => String::new(),
        };
        let url = api.sign_in_link(&path).await?;
        context.print(&serde_json::json!({ "url": url }), || &url)?;
        if self.print || context.json {
            return Ok(());
        }
        let mut browser = Command::new(&self.browser);
        browser.arg(&url).env_remove("RECONVENE_TOKEN").process_group(0);
        if let Err(error) = browser.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() {
            output::note(format!("Cannot start {} ({error}). Open the address yourself.", self.browser));
        }
        Ok(())
    }
}
