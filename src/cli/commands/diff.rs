use std::io::IsTerminal;

use anyhow::Result;
use clap::Args;

use crate::cli::client::context::Context;
use crate::cli::render::output::{self, toned};
use crate::narrate::Tone;
use crate::plan::SubtaskId;
use crate::run::RoundNo;
use crate::support::text::Text;
use crate::wire::DiffQuery;

/// Show the change under review, as a patch
///
/// After a request for changes, it shows what has changed since the round that the request was about.
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene diff 3f2a --since-round 1")]
pub struct Diff {
    /// The run's id, or its start
    run: String,
    /// An earlier round [default: the current one]
    #[arg(long, value_name = "N")]
    round: Option<u32>,
    /// Only what has changed since that round
    #[arg(long, value_name = "N", conflicts_with = "subtask")]
    since_round: Option<u32>,
    /// The whole change, also after a request for changes
    #[arg(long, conflicts_with = "since_round")]
    full: bool,
    /// Only this subtask's work
    #[arg(long, value_name = "ID")]
    subtask: Option<SubtaskId>,
}

impl Diff {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (api, id) = context.find(&self.run).await?;
        let mut query = DiffQuery {
            round: self.round.map(RoundNo),
            since_round: self.since_round.map(RoundNo),
            subtask: self.subtask.map(|id| id.as_str().into()),
        };
        let is_bare = !self.full && query.round.or(query.since_round).is_none() && query.subtask.is_none();
        if is_bare && let Some(seen) = api.view(id).await?.review.and_then(|card| card.since_round) {
            output::note(format!("What has changed since round {seen}, which you last saw. --full shows all."));
            query.since_round = Some(seen);
        }
        let patch = api.open(&format!("runs/{id}/diff"), &query).await?.bytes().await?;
        if context.json {
            output::json(
                &serde_json::json!({ "diff": String::from_utf8_lossy(&patch), "since_round": query.since_round }),
            )
        } else if std::io::stdout().is_terminal() {
            output::bytes(String::from_utf8_lossy(&patch).lines().map(for_terminal).collect::<String>().as_bytes())
        } else {
            output::bytes(&patch)
        }
    }
}

/// Control characters are shown, since a reviewer must see all that is in a line, and a terminal would act on them.
fn for_terminal(line: &str) -> String {
    let tone = match line.as_bytes().first() {
        Some(b'+') => Tone::Good,
        Some(b'-') => Tone::Bad,
        Some(b'@' | b'd') => Tone::Notable,
        _ => Tone::Plain,
    };
    format!("{}\n", toned(tone, Text::escaped(line)))
}
