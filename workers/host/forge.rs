//! This worker's forge and its token, and where a run's repository is there.

use anyhow::{Context, Result, bail, ensure};
use reconvene::forge::{Forge, ForgeAddress, ForgeKind, Project};
use reconvene::git::{LocalRepo, blocking};
use reconvene::plan::RepoAddress;
use reconvene::settings::{FORGE_TOKEN, WorkerRole, WorkerSettings};
use tokio::sync::OnceCell;

pub struct ForgeAccess {
    address: Option<ForgeAddress>,
    /// Empty until it is first needed, if the token is to come from `gh`.
    client: OnceCell<Forge>,
}

impl ForgeAccess {
    pub fn new(settings: &WorkerSettings, holds_stack: bool) -> Result<Self> {
        let usual = holds_stack.then(|| "github=https://github.com".parse()).transpose()?;
        let address = settings.forge.clone().or(usual).filter(|_| settings.has(WorkerRole::Merge));
        let token = std::env::var(FORGE_TOKEN).ok().filter(|token| !token.trim().is_empty());
        let client = match (&address, token) {
            (Some(address), Some(token)) => Some(Forge::new(address.clone(), token.trim())?),
            (Some(address), None) if !holds_stack || address.kind != ForgeKind::GitHub => {
                bail!("--forge needs a token in {FORGE_TOKEN}")
            }
            _ => None,
        };
        Ok(Self { address, client: OnceCell::new_with(client) })
    }

    pub fn is_set(&self) -> bool {
        self.address.is_some()
    }

    /// With the address by which git reaches it. That of a clone on this machine is its remote's.
    pub async fn project(&self, repo: &RepoAddress) -> Result<(Project<'_>, RepoAddress)> {
        let cure = "give the merge workers --forge KIND=URL, or approve with `deliver` set to `branch`";
        let address = self.address.as_ref().with_context(|| format!("no forge is set; {cure}"))?;
        let own = repo.clone();
        let remote =
            blocking(move || Ok(LocalRepo::open(&own).and_then(|clone| clone.remote_address()).unwrap_or(own))).await?;
        let elsewhere = || format!("{remote} is not on the forge {}; {cure}", address.url);
        // `gh` is asked only for a repository that its token is for.
        if !self.client.initialized() {
            Forge::new(address.clone(), "none")?.project(&remote).with_context(elsewhere)?;
        }
        let forge =
            self.client.get_or_try_init(async || Forge::new(address.clone(), &token_of_gh(address).await?)).await?;
        Ok((forge.project(&remote).with_context(elsewhere)?, remote))
    }
}

async fn token_of_gh(address: &ForgeAddress) -> Result<String> {
    let mut gh = tokio::process::Command::new("gh");
    let asked = gh.args(["auth", "token", "--hostname", address.url.authority()]).kill_on_drop(true).output().await;
    let token = asked.ok().filter(|output| output.status.success()).map(|output| output.stdout).unwrap_or_default();
    ensure!(
        !token.is_empty(),
        "there is no token for {}; run `gh auth login`, or `reconvene up` with {FORGE_TOKEN} set",
        address.url
    );
    Ok(String::from_utf8(token)?.trim().to_owned())
}
