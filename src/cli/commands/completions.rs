use anyhow::Result;
use clap::{Args, CommandFactory};

use crate::cli::Arguments;
use crate::cli::client::context::Context;

/// Print a shell's completion script
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene completions bash > ~/.local/share/bash-completion/completions/reconvene")]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self, context: &Context) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "reconvene", &mut script);
        let script = String::from_utf8(script)?;
        context.print(&script, || script.trim_end())
    }
}
