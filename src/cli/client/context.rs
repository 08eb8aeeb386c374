//! The options that every command takes, and the way to the servers.

use std::fmt::Display;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use serde::Serialize;

use super::api::Api;
use crate::cli::misuse;
use crate::cli::render::output;
use crate::home::Home;
use crate::run::RunId;
use crate::stack::{Addresses, Stack};
use crate::store::{Layout, Store};

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct Context {
    /// Print one JSON value, and nothing else, on standard output
    #[arg(long, global = true)]
    pub json: bool,
    /// Holds the private stack and the caches [default: the user's state directory]
    #[arg(long, global = true, env = "RECONVENE_HOME", value_name = "FOLDER")]
    home: Option<PathBuf>,
    /// The API [default: the private stack, started if need be]
    #[arg(long, global = true, env = "RECONVENE_URL")]
    pub url: Option<String>,
    /// The API token [default: the private stack's]
    #[arg(long, global = true, env = "RECONVENE_TOKEN", hide_env_values = true)]
    token: Option<String>,
}

// For the commands that work on Postgres itself.
#[derive(Args)]
pub struct Database {
    /// Postgres [default: the private stack, started if need be]
    #[arg(long, global = true, env = "RECONVENE_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    database_url: Option<String>,
}

impl Context {
    pub fn home(&self) -> Result<Home> {
        Home::new(self.home.clone())
    }

    async fn stack(&self) -> Result<Addresses> {
        let home = self.home()?;
        if let Some(stack) = Stack::find(&home)?.filter(Stack::is_up) {
            return Ok(stack.addresses());
        }
        Stack::check_installed(&home)?;
        output::note("Starting the private stack. `reconvene down` stops it.");
        Ok(Stack::up(&home, None).await?.addresses())
    }

    /// The private stack, if `url` is its API.
    fn stack_at(&self, url: &str) -> Option<Addresses> {
        let stack = Stack::find(&self.home().ok()?).ok()??.addresses();
        (stack.api_url == url.trim_end_matches('/')).then_some(stack)
    }

    pub async fn api(&self) -> Result<Api> {
        let Some(url) = self.url.as_deref().map(|url| url.trim_end_matches('/')) else {
            let stack = self.stack().await?;
            return self.token.as_ref().map_or_else(|| Api::private(&stack), |token| Api::new(&stack.api_url, token));
        };
        // The private stack's token is sent to the private stack and nowhere else.
        let token = self.token.clone().or_else(|| Some(self.stack_at(url)?.token));
        Api::new(url, &token.ok_or_else(|| misuse("RECONVENE_URL is set, so set RECONVENE_TOKEN too"))?)
    }

    /// The API, and the run that `name` stands for.
    pub async fn find(&self, name: &str) -> Result<(Api, RunId)> {
        let api = self.api().await?;
        let id = api.resolve(name).await?;
        Ok((api, id))
    }

    /// The database as it is. The private stack's is upgraded first, with its worker.
    pub async fn any_store(&self, database: &Database) -> Result<Store> {
        match &database.database_url {
            Some(url) => Store::new(url, 1),
            None if self.url.as_ref().is_some_and(|url| self.stack_at(url).is_none()) => Err(misuse(
                "RECONVENE_URL is set, so set RECONVENE_DATABASE_URL too: this works on that pool's database",
            )),
            None => {
                let store = Store::new(&self.stack().await?.database_url, 1)?;
                if store.layout().await? == Layout::Older {
                    output::note("Upgrading the private stack.");
                    Stack::up(&self.home()?, None).await?;
                }
                Ok(store)
            }
        }
    }

    /// The database, with this program's tables. An upgrade shuts older workers out, so it is never a side effect.
    pub async fn store(&self, database: &Database) -> Result<Store> {
        let store = self.any_store(database).await?;
        match store.layout().await? {
            Layout::Empty => drop(store.migrate().await?),
            Layout::Older => {
                bail!("the database is from an earlier Reconvene; stop its workers, and run `reconvene migrate`")
            }
            Layout::Current => {}
        }
        Ok(store)
    }

    /// Prints a command's result: as JSON if that was asked for, and otherwise in words.
    pub fn print<T: Display>(&self, value: &impl Serialize, words: impl FnOnce() -> T) -> Result<()> {
        if self.json { output::json(value) } else { output::line(words()) }
    }
}
