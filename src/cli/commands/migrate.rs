use anyhow::Result;
use clap::Args;

use crate::cli::client::context::{Context, Database};
use crate::support::text::count;

/// Bring the database's tables up to date. Workers do this too, as they start
#[derive(Args)]
#[command(after_help = "Example:\n  RECONVENE_DATABASE_URL=postgres://... reconvene migrate")]
pub struct Migrate {
    #[command(flatten)]
    database: Database,
}

impl Migrate {
    pub async fn run(self, context: &Context) -> Result<()> {
        let applied = context.any_store(&self.database).await?.migrate().await?;
        let words = match applied {
            0 => "The database was up to date already.".to_owned(),
            _ => format!("The database is up to date, after {}.", count(applied, "migration")),
        };
        context.print(&serde_json::json!({ "applied": applied }), || words)
    }
}
