//! Who commits, and whether they sign: as the worker's own git is set up for this repository.

use anyhow::{Context, Result};
use git2::{Oid, Repository, Signature, Time};

use crate::git::RepoCache;
use crate::git::program::Git;
use crate::plan::Identity;

/// By default nobody, who does not sign.
#[derive(Clone, Default)]
pub struct Committer {
    pub(super) identity: Option<Identity>,
    /// The repository whose settings say how.
    signs_for: Option<RepoCache>,
}

pub(super) struct NewCommit<'a> {
    pub author: &'a Identity,
    pub time: Time,
    pub message: &'a str,
    pub tree: Oid,
    pub parents: &'a [Oid],
}

impl RepoCache {
    pub async fn committer(&self) -> Result<Committer> {
        // Without that setting, git makes an identity up from the login and the host's name.
        let identity = self.as_the_user(&["-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT"]).text(b"");
        let signs = self.as_the_user(&["config", "--type=bool", "--get", "commit.gpgSign"]).or_status(1).text(b"");
        let (identity, signs) = tokio::join!(identity, signs);
        Ok(Committer {
            identity: identity.ok().and_then(|it| Identity::from_git(&it)),
            signs_for: (signs.context("cannot read git's settings")? == "true").then(|| self.clone()),
        })
    }

    /// With the settings that hold in the user's checkout, or else in a clone of the address.
    fn as_the_user(&self, arguments: &[&str]) -> Git {
        match self.address.local_path().filter(|folder| folder.is_dir()) {
            Some(folder) => Git::new(folder, arguments),
            None => {
                let origin = format!("remote.origin.url={}", self.address);
                Git::new(&self.store(), &[&["--git-dir=.", "-c", &origin], arguments].concat())
            }
        }
    }
}

impl Committer {
    /// Both dates are the same, which is how a commit that a person has amended is told from one of these.
    pub(super) fn commit(&self, store: &Repository, new: &NewCommit) -> Result<Oid> {
        let people = [new.author, self.identity.as_ref().unwrap_or(new.author)];
        let Some(cache) = &self.signs_for else {
            let [author, committer] = people.map(|person| Signature::new(person.name(), person.email(), &new.time));
            let parents = new.parents.iter().map(|&parent| store.find_commit(parent)).collect::<Result<Vec<_>, _>>()?;
            let (tree, parents) = (store.find_tree(new.tree)?, Vec::from_iter(&parents));
            return Ok(store.commit(None, &author?, &committer?, new.message, &tree, &parents)?);
        };
        let (tree, parents) = (new.tree.to_string(), Vec::from_iter(new.parents.iter().map(Oid::to_string)));
        let mut arguments = vec!["-c", "i18n.commitEncoding=UTF-8", "commit-tree", "-S", &tree];
        arguments.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        let mut git = cache.as_the_user(&arguments).env("GIT_OBJECT_DIRECTORY", cache.objects());
        for (role, person) in ["AUTHOR", "COMMITTER"].into_iter().zip(people) {
            git = git.env(format!("GIT_{role}_NAME"), person.name()).env(format!("GIT_{role}_EMAIL"), person.email());
            git = git.env(format!("GIT_{role}_DATE"), format!("@{} +0000", new.time.seconds()));
        }
        let signed = tokio::runtime::Handle::current().block_on(git.text(new.message.as_bytes()));
        let cure = "the worker's git is set to sign commits, and cannot; unlock its key, or load it into an agent";
        Ok(signed.context(cure)?.parse()?)
    }
}
