use std::time::Duration;

use anyhow::Result;
use clap::Args;

use crate::agent::Session;
use crate::cli::client::context::{Context, Database};
use crate::git::Pruning;
use crate::plan::Period;
use crate::support::text::count;

/// Free this host's caches, and delete old runs that have ended
///
/// It keeps whatever an open run needs, and is safe while workers run.
#[derive(Args)]
#[command(after_help = "Examples:\n  reconvene prune --dry-run\n  reconvene prune --older-than 7d")]
pub struct Prune {
    /// Delete the runs that ended at least this long ago, with their events, logs and work
    #[arg(long, default_value = "30d", value_name = "DURATION")]
    older_than: Period,
    /// Say what would go, and delete nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    database: Database,
}

impl Prune {
    pub async fn run(self, context: &Context) -> Result<()> {
        let (home, store, dry_run) = (context.home()?, context.store(&self.database).await?, self.dry_run);
        let runs = store.prune(self.older_than.0, dry_run).await?;
        let pruning = Pruning { idle_for: Duration::ZERO, needed: store.open_repos().await?, dry_run };
        let bytes = pruning.run(&home).await?;
        if !dry_run {
            Session::remove_expired(&home);
        }
        // What a store that stays will shed is known only once git has repacked it.
        let (verb, about) = if dry_run { ("Would delete", "at least ") } else { ("Deleted", "") };
        let size = indicatif::HumanBytes(bytes);
        let words = format!("{verb} {} and {about}{size} of caches.", count(runs, "ended run"));
        context.print(&serde_json::json!({ "runs": runs, "cache_bytes": bytes, "dry_run": dry_run }), || words)
    }
}
