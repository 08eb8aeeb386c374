//! The repository that a command is about, and its files as the user has them now.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;

use super::misuse;
use crate::git::git;
use crate::plan::{self, Branch, CONFIG_FILE, CommandLine, Config, Format, Identity, Invalid, Plan, RepoAddress};

pub struct Project {
    pub address: RepoAddress,
    /// None for a repository that is bare or elsewhere.
    pub working_tree: Option<PathBuf>,
}

impl Project {
    /// `given` is a URL, or any folder inside a repository. The default is the current folder.
    pub async fn find(given: Option<&str>) -> Result<Self> {
        let cure = if given.is_some() { "name another" } else { "go to your project" };
        let given = given.unwrap_or(".");
        let address = match given.parse::<RepoAddress>() {
            _ if Path::new(given).exists() => None,
            Err(fault) if given.contains(':') => return Err(misuse(fault)),
            parsed => parsed.ok(),
        };
        let folder = match address {
            Some(address) if address.local_path().is_none() => return Ok(Self { address, working_tree: None }),
            ref address => {
                std::path::absolute(address.as_ref().and_then(RepoAddress::local_path).unwrap_or(Path::new(given)))?
            }
        };
        let working_tree = git(&folder, &["rev-parse", "--show-toplevel"], b"").await.ok();
        let root = match &working_tree {
            Some(root) => root.clone(),
            None => git(&folder, &["rev-parse", "--absolute-git-dir"], b"").await.map_err(|error| {
                let name = plan::without_password(&folder.to_string_lossy());
                misuse(if !folder.is_dir() {
                    format!("there is no folder {name}; give a repository's path or URL")
                } else if error.to_string().contains("not a git repository") {
                    format!("{name} is not a git repository; run `git init` there, or {cure}")
                } else {
                    format!("git cannot open {name}: {error:#}")
                })
            })?,
        };
        Ok(Self { address: root.parse().map_err(misuse)?, working_tree: working_tree.map(PathBuf::from) })
    }

    /// The branch to deliver to, checked. For a repository that is elsewhere, a worker settles it.
    pub async fn target(&self, named: Option<Branch>) -> Result<Option<Branch>> {
        let (Some(folder), repo) = (self.address.local_path(), &self.address) else { return Ok(named) };
        let branch = match named {
            Some(branch) => branch,
            None => {
                let head = git(folder, &["symbolic-ref", "--quiet", "HEAD"], b"").await;
                let head = head.map_err(|_| {
                    misuse(format!("{repo} is not on a branch; switch to one, or set `target` in the plan"))
                })?;
                head.trim_start_matches("refs/heads/").parse().map_err(misuse)?
            }
        };
        if git(folder, &["rev-parse", "--quiet", "--verify", &format!("refs/heads/{branch}")], b"").await.is_ok() {
            Ok(Some(branch))
        } else if git(folder, &["for-each-ref", "--count=1", "refs/heads"], b"").await?.is_empty() {
            Err(misuse(format!("{repo} has no commit yet; make a first commit for the agents to start from")))
        } else {
            Err(misuse(format!("target: {repo} has no branch {branch}; create it, or name another")))
        }
    }

    /// Who the user is to git here. None if git would have to make that up.
    pub async fn author(&self) -> Option<Identity> {
        let folder = self.address.local_path().unwrap_or(Path::new("."));
        Identity::from_git(&git(folder, &["-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT"], b"").await.ok()?)
    }

    /// Fails if the command runs a file that is in the working tree, but that a workspace made from `base` cannot run.
    pub async fn check_script(&self, command: &CommandLine, base: &str, config: &Config) -> Result<()> {
        let script = program(command).filter(|program| is_in_workspace(program));
        let (Some(folder), Some(script)) = (&self.working_tree, script) else { return Ok(()) };
        let path = Path::new(script.trim_start_matches("./"));
        if !folder.join(path).is_file() || config.workspace.copy.iter().any(|copy| path.starts_with(copy.as_str())) {
            return Ok(());
        }
        let committed = git(folder, &["ls-tree", base, "--", &script], b"").await.unwrap_or_default();
        ensure!(!committed.starts_with("100644"), "{script} is not executable; run `chmod +x {script}`, and commit it");
        let crlf = git(
            folder,
            &["grep", "--no-color", "-hnI", "--no-column", "-G", "-e", "^#!.*\r$", base, "--", &script],
            b"",
        )
        .await;
        ensure!(
            !crlf.is_ok_and(|found| found.starts_with("1:")),
            "{script} cannot be run, since its `#!` line ends in CRLF; save it with LF line endings, and commit it"
        );
        // What git ignores is for `setup` to make.
        let listed = git(folder, &["ls-files", "--cached", "--others", "--exclude-standard", "--", &script], b"").await;
        let is_uncommitted = committed.is_empty() && listed.is_ok_and(|listed| !listed.is_empty());
        ensure!(!is_uncommitted, "{script} is not in the last commit, which is all that a workspace holds; commit it");
        Ok(())
    }

    fn config_file(&self) -> PathBuf {
        self.working_tree.as_deref().unwrap_or(Path::new("")).join(CONFIG_FILE)
    }

    pub fn config(&self) -> Result<Option<Config>> {
        let file = self.config_file();
        file.exists().then(|| read(&file)).transpose()
    }

    /// The plan, checked, with the configuration spelled out. `name` is what to call it in an error.
    pub fn complete(&self, plan: Plan, name: &str) -> Result<Plan> {
        let (plan, file) = (plan.with_default_subtask(), self.config()?);
        let is_from_file = |fault: &Invalid| plan.tables_left_out().contains(&fault.table());
        let blame = |fault: Invalid| {
            misuse(format!(
                "{}: {fault}",
                if is_from_file(&fault) { self.config_file().display().to_string() } else { name.into() }
            ))
        };
        plan.validate_alone().map_err(blame)?;
        // Then the worker reads the file from the base commit.
        if file.is_none() && (self.working_tree.is_none() || plan.agents.is_some()) {
            return Ok(plan);
        }
        let absent =
            || misuse(format!("there is no {}; run `reconvene init` to write one", self.config_file().display()));
        let config = plan.config_over(file.ok_or_else(absent)?);
        plan.validate_with(&config).map_err(blame)?;
        Ok(plan.with_config(config))
    }
}

/// The first program that a command runs. None if it opens with shell syntax.
pub fn program(command: &CommandLine) -> Option<String> {
    let first = match command {
        CommandLine::Shell(script) => shlex::Shlex::new(script).find(|word| !word.contains('=')),
        CommandLine::Words(words) => words.first().cloned(),
    };
    first.filter(|word| word.chars().all(|c| c.is_alphanumeric() || "/._+-".contains(c)))
}

pub fn is_in_workspace(program: &str) -> bool {
    program.contains('/') && !program.starts_with('/')
}

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    use std::io::Read;
    let (name, mut bytes) = (path.display(), Vec::new());
    let file = std::fs::File::open(path)
        .and_then(|file| file.take(crate::support::limits::MESSAGE_BYTES as u64 + 1).read_to_end(&mut bytes));
    file.map_err(|error| misuse(format!("cannot read {name}: {error}")))?;
    plan::parse(&bytes, Format::of(path, &bytes)).map_err(|fault| misuse(format!("{name}: {fault}")))
}
