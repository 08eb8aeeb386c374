//! Finding and reading the files that a command wrote. It may have left links, pipes and files of any size.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use globset::GlobBuilder;
use rustix::fs::{Mode, OFlags};
use walkdir::WalkDir;

const MOST_FILES: usize = 10_000;
const MOST_BYTES: u64 = 64 << 20;

/// The plain files below `root` that match, and were written at `since` or later. No link is followed.
pub(super) fn find(root: &Path, glob: &str, since: SystemTime) -> Result<Vec<PathBuf>> {
    let glob = glob.trim_start_matches("./");
    let matcher = GlobBuilder::new(glob).literal_separator(true).build()?.compile_matcher();
    let fixed: PathBuf = glob.split('/').take_while(|part| !part.contains(['*', '?', '[', '{', '\\'])).collect();
    let deepest = if glob.contains("**") { usize::MAX } else { glob.split('/').count() };
    let inner = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_owned();
    let walk = WalkDir::new(root).max_depth(deepest).into_iter();
    let entries = walk.filter_entry(|it| inner(it.path()).starts_with(&fixed) || fixed.starts_with(inner(it.path())));
    let is_new = |entry: &walkdir::DirEntry| entry.metadata().is_ok_and(|it| it.modified().is_ok_and(|at| at >= since));
    let found =
        entries.flatten().filter(|it| it.file_type().is_file() && matcher.is_match(inner(it.path())) && is_new(it));
    let mut paths: Vec<_> = found.take(MOST_FILES + 1).map(walkdir::DirEntry::into_path).collect();
    ensure!(paths.len() <= MOST_FILES, "there are more than {MOST_FILES} reports");
    paths.sort();
    Ok(paths)
}

/// Gives each file's text to `parse`.
pub(super) fn read<T>(paths: &[PathBuf], parse: impl Fn(&Path, &str) -> Result<T>) -> Result<Vec<T>> {
    let mut room = MOST_BYTES;
    let mut one = |path: &Path| {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
        let size = file.metadata()?.len();
        room =
            room.checked_sub(size).with_context(|| format!("the reports hold more than {} MiB", MOST_BYTES >> 20))?;
        let mut bytes = Vec::new();
        file.take(size).read_to_end(&mut bytes)?;
        parse(path, String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}'))
    };
    paths
        .iter()
        .map(|path| one(path).with_context(|| path.file_name().unwrap_or_default().display().to_string()))
        .collect()
}
