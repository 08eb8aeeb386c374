//! The command line. Each command is one file, and its doc comments are its help.

mod client;
mod commands;
mod linters;
mod local_agent;
mod project;
mod render;
mod surroundings;
mod toolchain;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use self::client::context::Context;
use self::commands::{
    approve, checkout, completions, decline, demo, diff, doctor, down, events, init, list, logs, migrate, notes, open,
    plan, preview, prune, push, request_changes, run, status, steer, token, up, wait,
};
use self::render::output;
use crate::run::Refusal;
use crate::support::text::Text;

/// Has coding agents do a plan's subtasks in parallel, gates their work, and brings it to you for review.
#[derive(Parser)]
#[command(name = "reconvene", version, after_help = START_HERE)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    context: Context,
}

const START_HERE: &str = "Start here:
  reconvene demo                  see a whole run, with no account
  reconvene init                  set up the repository that you are in
  reconvene run -m \"Fix the bug\"  have it done";

#[derive(Subcommand)]
enum Command {
    Demo(demo::Demo),
    Init(init::Init),
    Doctor(doctor::Doctor),
    Plan(plan::Draft),
    Run(run::Submit),
    Wait(wait::Wait),
    List(list::List),
    Status(status::Status),
    Events(events::Events),
    Logs(logs::Logs),
    Diff(diff::Diff),
    Open(open::Open),
    Checkout(checkout::Checkout),
    Push(push::Push),
    Preview(preview::Preview),
    Approve(approve::Approve),
    Decline(decline::Decline),
    RequestChanges(request_changes::RequestChanges),
    Steer(steer::SteerRun),
    Up(up::Up),
    Down(down::Down),
    Migrate(migrate::Migrate),
    Token(token::Tokens),
    Notes(notes::Notes),
    Prune(prune::Prune),
    Completions(completions::Completions),
}

impl Command {
    async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Demo(command) => command.run(context).await,
            Self::Init(command) => command.run(context).await,
            Self::Doctor(command) => command.run(context).await,
            Self::Plan(command) => command.run(context).await,
            Self::Run(command) => command.run(context).await,
            Self::Wait(command) => command.run(context).await,
            Self::List(command) => command.run(context).await,
            Self::Status(command) => command.run(context).await,
            Self::Events(command) => command.run(context).await,
            Self::Logs(command) => command.run(context).await,
            Self::Diff(command) => command.run(context).await,
            Self::Open(command) => command.run(context).await,
            Self::Checkout(command) => command.run(context).await,
            Self::Push(command) => command.run(context).await,
            Self::Preview(command) => command.run(context).await,
            Self::Approve(command) => command.run(context).await,
            Self::Decline(command) => command.run(context).await,
            Self::RequestChanges(command) => command.run(context).await,
            Self::Steer(command) => command.run(context).await,
            Self::Up(command) => command.run(context).await,
            Self::Down(command) => command.run(context).await,
            Self::Migrate(command) => command.run(context).await,
            Self::Token(command) => command.run(context).await,
            Self::Notes(command) => command.run(context).await,
            Self::Prune(command) => command.run(context).await,
            Self::Completions(command) => command.run(context),
        }
    }
}

/// Bad usage or an invalid file: the exit status is 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Misuse(String);

fn misuse(problem: impl std::fmt::Display) -> anyhow::Error {
    Misuse(problem.to_string()).into()
}

pub fn main() -> ExitCode {
    let Arguments { command, context } = Arguments::parse();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    let Err(error) = runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(command.run(&context))) else {
        return ExitCode::SUCCESS;
    };
    if error.is::<output::ReaderLeft>() {
        return ExitCode::SUCCESS;
    }
    let (message, is_misuse) = (Text::from(&error), error.is::<Misuse>());
    output::note(format!("{} {message}", console::style("error:").for_stderr().red().bold()));
    if context.json && !output::has_printed() {
        let refused = error.downcast_ref::<Refusal>().map_or("failed", |refusal| refusal.error.as_str());
        let _ = output::json(
            &serde_json::json!({ "error": if is_misuse { "invalid" } else { refused }, "message": message }),
        );
    }
    ExitCode::from(if is_misuse { 2 } else { 1 })
}

/// Reads the value of `--label`.
fn label(typed: &str) -> Result<(Text, Text), &'static str> {
    typed.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write KEY=VALUE")
}
