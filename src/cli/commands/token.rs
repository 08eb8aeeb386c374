use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use serde_json::json;

use crate::cli::client::context::{Context, Database};
use crate::cli::render::output::{self, table};
use crate::plan::TokenName;
use crate::store::{Token, new_secret};
use crate::support::flag::OneOf;
use crate::wire::Scope;

/// Create, list and revoke API tokens. It needs only the database's address
#[derive(Args)]
#[command(after_help = "Example:\n  reconvene token create ci --scope submit")]
pub struct Tokens {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    database: Database,
}

#[derive(Subcommand)]
enum Action {
    /// Make a token and print it, this once
    #[command(after_help = "Example:\n  reconvene token create ci --scope submit")]
    Create {
        /// Recorded as the sender or reviewer of all that is done with it
        name: TokenName,
        /// read; submit adds runs and signals; review adds decisions and steers
        #[arg(long, default_value = "read", value_parser = OneOf(Scope::ALL, Scope::as_str))]
        scope: Scope,
    },
    /// List the tokens' names and scopes
    #[command(after_help = "Example:\n  reconvene token list")]
    List,
    /// Make a token useless, at once
    #[command(after_help = "Example:\n  reconvene token revoke ci")]
    Revoke {
        /// As `token list` shows it
        name: String,
    },
}

impl Tokens {
    pub async fn run(self, context: &Context) -> Result<()> {
        let store = context.store(&self.database).await?;
        match self.action {
            Action::Create { name, scope } => {
                let secret = new_secret();
                let is_new = store.add_token(&name.as_str().into(), scope, &secret).await?;
                ensure!(is_new, "there is a token named `{name}` already; revoke it, or choose another name");
                output::note(format!("`{name}` has the scope {scope}. Only its hash is stored, so keep it now."));
                context.print(&json!({ "name": name, "scope": scope, "token": secret }), || &secret)
            }
            Action::List => {
                let tokens = store.tokens().await?;
                let row = |token: &Token| {
                    [token.name.to_string(), token.scope.to_string(), token.created_at.date_naive().to_string()]
                };
                let heading = ["NAME", "SCOPE", "CREATED"].map(String::from);
                context.print(&tokens, || table("", [heading].into_iter().chain(tokens.iter().map(row))))
            }
            Action::Revoke { name } => {
                let was_there = store.revoke_token(&name.as_str().into()).await?;
                ensure!(was_there, "there is no token named {name:?}; `reconvene token list` shows them");
                context.print(&json!({ "revoked": name }), || "The token is revoked.")
            }
        }
    }
}
