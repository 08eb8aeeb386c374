//! Telling a person of the files that an author wrote and that are not in its work.

use std::collections::HashSet;
use std::sync::LazyLock;

use globset::{Glob, GlobSet};

use super::status::{Paths, list, without_slash};
use super::untracked::is_git;
use crate::git::Slot;
use crate::git::objects::tree::{as_path, parent};
use crate::run::RepoPath;

/// An ignored folder can hold any number, and a few are enough to show what it is.
const MOST_LOOKED_AT: usize = 10_000;

const BUILD_OUTPUT: [&str; 8] = [
    "{target,build,_build,dist,dist-newstyle,out,obj,cmake-build-*,bazel-*,zig-out,zig-cache,*.egg-info}/",
    "{node_modules,bower_components,vendor,deps,Pods,venv,.venv,env,site-packages,.bundle,.yarn,.terraform}/",
    "{__pycache__,*cache,.tox,.nox,.hypothesis,.gradle,.next,.nuxt,.svelte-kit,.turbo,.dart_tool,.build}/",
    "{tmp,log,Debug,Release,TestResults}/",
    "{coverage,htmlcov,.nyc_output,test-results,playwright-report}/",
    "*.{pyc,pyo,o,a,d,so,dll,exe,class,tsbuildinfo,profraw,gcda,gcno,swp}",
    "{.coverage,.coverage.*,coverage.xml,coverage.out,lcov.info,.eslintcache,.DS_Store}",
    "{Cargo.lock,package-lock.json,uv.lock,Gemfile.lock,composer.lock}",
];

/// Whether builds and tools usually make it, going by its name and those of its folders. A folder ends in a slash.
pub fn is_build_output(path: &[u8]) -> bool {
    static NAMES: LazyLock<GlobSet> = LazyLock::new(|| {
        GlobSet::new(BUILD_OUTPUT.map(|names| Glob::new(names).expect("a valid glob"))).expect("valid globs")
    });
    path.split_inclusive(|&byte| byte == b'/').any(|name| NAMES.is_match(as_path(name)))
}

impl Slot {
    /// The files at or below these paths that the job wrote, but for build output and those that were `taken` after all.
    pub(super) fn worth_a_notice(&self, mut ahead: Paths, taken: &HashSet<Vec<u8>>) -> Vec<RepoPath> {
        let is_kept = |path: &[u8]| self.keep.iter().any(|name| as_path(without_slash(path)).ends_with(name.as_str()));
        let (mut found, mut looks) = (Vec::new(), 0..MOST_LOOKED_AT);
        // Files first, so that no folder can use up all the looks before them.
        ahead.sort_by_key(|path| !path.ends_with(b"/"));
        while let Some((path, _)) = ahead.pop().zip(looks.next()) {
            // The folders above it are tracked, or have been looked at.
            let name = &path[parent(without_slash(&path)).map_or(0, |folder| folder.len() + 1)..];
            if is_build_output(name) || is_kept(&path) || is_git(&path) || taken.contains(&path) {
                continue;
            }
            if path.ends_with(b"/") {
                ahead.extend(list(&self.files(), &path).into_iter().flatten().map(|(path, _)| path));
            } else if self.was_written_by_the_job(&path) {
                found.push(RepoPath::from_bytes(&path));
            }
        }
        found.sort();
        found
    }
}
