//! The workspace's `index.lock`. While it exists, some git command may be halfway through changing the files.

use std::fs::{self, File, Metadata};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};

use crate::run::{LockReport, WORKSPACE};

pub(crate) struct IndexLock {
    /// None when the agent has left no git directory, and then there is no lock to respect.
    path: Option<PathBuf>,
    workspace: PathBuf,
}

/// Released when dropped.
pub(crate) struct Held<'a>(Option<&'a Path>);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.into_iter().for_each(|path| drop(fs::remove_file(path)));
    }
}

impl IndexLock {
    pub fn of(workspace: &Path, confined: bool) -> Self {
        let workspace = workspace.canonicalize().unwrap_or_else(|_| workspace.to_owned());
        // A confined agent writes the pointer, and must not get a lock in the user's checkout deleted that way.
        let git_dir = real_git_dir(&workspace, confined).filter(|dir| !confined || dir.starts_with(&workspace));
        Self { path: git_dir.map(|dir| dir.join("index.lock")), workspace }
    }

    /// Takes the lock as git does, by creating it.
    pub fn hold(&self) -> Result<Held<'_>> {
        let Some(path) = &self.path else { return Ok(Held(None)) };
        match File::create_new(path) {
            Ok(_) => Ok(Held(Some(path))),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                bail!("index.lock exists in the workspace's git directory")
            }
            Err(_) => Ok(Held(None)),
        }
    }

    pub fn inspect(&self) -> LockReport {
        let Some(found) = self.path.as_ref().and_then(|path| path.symlink_metadata().ok()) else {
            return LockReport { detail: "there is no index.lock".into(), ..LockReport::default() };
        };
        let age = found.modified().ok().and_then(|time| time.elapsed().ok());
        let owner = self.owner(&found);
        LockReport {
            lock_present: true,
            cleared: false,
            age_s: age.map(|age| age.as_secs_f64()),
            live_git_proc: owner.is_some(),
            detail: owner.unwrap_or_else(|| "no live process owns it".to_owned()).into(),
        }
    }

    /// Deletes the lock only if it is old and unowned. A young unowned one is waited out first.
    pub fn clear_if_stale(&self, threshold: Duration) -> LockReport {
        let age = |report: &LockReport| Duration::from_secs_f64(report.age_s.unwrap_or(0.0));
        let is_unowned = |report: &LockReport| report.lock_present && !report.live_git_proc;
        let mut report = self.inspect();
        if is_unowned(&report) && age(&report) <= threshold {
            std::thread::sleep(threshold - age(&report) + Duration::from_millis(20));
            report = self.inspect();
        }
        if let Some(path) = self.path.as_ref().filter(|_| is_unowned(&report) && age(&report) > threshold) {
            let removed = fs::remove_file(path);
            report.cleared = removed.is_ok();
            report.detail = removed
                .map_or_else(|error| format!("it cannot be deleted: {error}"), |()| "it was stale".to_owned())
                .into();
        }
        report
    }

    /// A process that has the lock open, or a git at work in the workspace: git closes the file while an editor runs.
    fn owner(&self, lock: &Metadata) -> Option<String> {
        let Ok(processes) = fs::read_dir("/proc") else { return Some("the processes cannot be listed".to_owned()) };
        let is_lock = |file: Metadata| (file.dev(), file.ino()) == (lock.dev(), lock.ino());
        processes.flatten().find_map(|process| {
            let (pid, folder) = (process.file_name().to_str()?.parse::<u32>().ok()?, process.path());
            let mut open_files = fs::read_dir(folder.join("fd")).into_iter().flatten().flatten();
            let is_git_here = || {
                fs::read_link(folder.join("cwd")).is_ok_and(|cwd| cwd.starts_with(&self.workspace))
                    && fs::read_to_string(folder.join("comm")).is_ok_and(|name| name.starts_with("git"))
            };
            let owns = open_files.any(|file| fs::metadata(file.path()).is_ok_and(is_lock)) || is_git_here();
            owns.then(|| format!("process {pid} is using it"))
        })
    }
}

/// `.git` itself, or where it points if it is a pointer file.
fn real_git_dir(workspace: &Path, confined: bool) -> Option<PathBuf> {
    let dot_git = workspace.join(".git");
    if !dot_git.symlink_metadata().ok()?.is_file() {
        return dot_git.canonicalize().ok();
    }
    let mut pointer = String::new();
    File::open(dot_git).ok()?.take(4_096).read_to_string(&mut pointer).ok()?;
    let target = Path::new(pointer.strip_prefix("gitdir:")?.trim());
    workspace.join(target.strip_prefix(WORKSPACE).ok().filter(|_| confined).unwrap_or(target)).canonicalize().ok()
}
