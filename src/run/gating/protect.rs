//! The files that decide whether the work passes, and that it should not need to change.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use globset::{Glob, GlobBuilder, GlobSet};

use crate::plan::{CONFIG_FILE, Config, GateKind};
use crate::run::{GateNo, GateResult, RepoPath, Round, RoundNo, Run, Verdict, WORKSPACE};

static TESTS: LazyLock<GlobSet> = LazyLock::new(|| {
    built_in(&[
        "**/{test,tests,spec,specs,e2e,testdata,__tests__,__snapshots__}/**",
        "**/{test,tests,conftest}.*",
        "**/test[_-]*",
        "**/*[._-]{test,tests,spec}.*",
        "**/*{Test,Tests,Spec}.*",
    ])
});

static RUNNER_SETTINGS: LazyLock<GlobSet> = LazyLock::new(|| {
    built_in(&[
        CONFIG_FILE,
        "**/{pytest.ini,tox.ini,noxfile.py,.rspec,.mocharc*,phpunit.xml*,nextest.toml}",
        "**/{.npmrc,.yarnrc,.yarnrc.yml,.cargo/config.toml,ci.sh}",
        "**/{jest,vitest,playwright,cypress}.config.*",
        "{.github/workflows,.github/actions,.circleci,.buildkite,.ci}/**",
        "{.gitlab-ci.yml,.travis.yml,azure-pipelines.yml,Jenkinsfile}",
    ])
});

const PACKAGE: &str = "package.json";

/// Programs that find their script without being told its name.
const SCRIPT_RUNNERS: [(&[&str], &[&str]); 3] = [
    (&["make"], &["Makefile", "makefile", "GNUmakefile"]),
    (&["just"], &["justfile", "Justfile"]),
    (&["npm", "pnpm", "yarn", "bun"], &[PACKAGE]),
];

/// How much of a protected file is put back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    Whole,
    /// Only the `scripts` of a `package.json`, so that adding a dependency is no risk.
    Scripts,
}

fn built_in(patterns: &[&str]) -> GlobSet {
    let glob = |pattern: &&str| GlobBuilder::new(pattern).literal_separator(true).build().expect("a valid glob");
    GlobSet::new(patterns.iter().map(glob)).expect("valid globs")
}

pub(crate) fn is_test(path: &RepoPath) -> bool {
    TESTS.is_match(path.as_str())
}

impl Run {
    /// The gate is a command that decides, and the work changes protected files.
    pub(crate) fn guards_protected_files(&self, round: &Round, gate: GateNo) -> bool {
        let gate = self.gate(gate);
        gate.kind == GateKind::BuildTest && !gate.advisory && !self.protected_changes(round).is_empty()
    }

    /// Such a gate has found no failure of the work's own.
    pub(crate) fn calls_for_restoring(&self, number: RoundNo, result: &GateResult) -> bool {
        let has_only_old_failures = result.names_failures() && result.fails_only_as_the_base_does();
        (result.finding.verdict == Verdict::Pass || has_only_old_failures)
            && self.guards_protected_files(&self.rounds[number], result.gate)
    }

    /// The protected files that the base has, and that the round's work changes or deletes.
    pub fn protected_changes<'a>(&self, round: &'a Round) -> BTreeMap<&'a RepoPath, Protection> {
        let mut seen = HashSet::new();
        let on_the_base = round.files().filter(|file| seen.insert(&file.path) && !file.is_new).map(|file| &file.path);
        match &self.config.steering.protect {
            Some(patterns) => {
                let glob = |pattern: &String| Glob::new(pattern.trim_start_matches("./").trim_end_matches('/')).ok();
                // Globs too large to compile protect everything rather than nothing.
                let globs = GlobSet::new(patterns.iter().filter_map(glob)).ok();
                let matches = |part: &str| globs.as_ref().is_none_or(|globs| globs.is_match(part));
                let protected = on_the_base.filter(|path| path.with_folders().any(matches));
                protected.map(|path| (path, Protection::Whole)).collect()
            }
            None => {
                let words = words_of_commands(&self.config);
                on_the_base.filter_map(|path| Some((path, by_default(path, &words)?))).collect()
            }
        }
    }
}

fn by_default(path: &RepoPath, words: &HashSet<String>) -> Option<Protection> {
    let whole = path.as_str();
    // `cd web && ./check.sh` names `web/check.sh`.
    let in_two_parts = |(at, _)| words.contains(&whole[..at]) && words.contains(&whole[at + 1..]);
    if is_test(path) || RUNNER_SETTINGS.is_match(whole) {
        Some(Protection::Whole)
    } else if words.contains(whole) || whole.match_indices('/').any(in_two_parts) {
        Some(if whole.rsplit('/').next() == Some(PACKAGE) { Protection::Scripts } else { Protection::Whole })
    } else {
        None
    }
}

/// Every word of the gates' commands that could be a path, as from the top of the repository.
fn words_of_commands(config: &Config) -> HashSet<String> {
    let arguments: Vec<_> = config.gates.iter().flat_map(|gate| &gate.command).flat_map(|it| it.words()).collect();
    let is_syntax = |c: char| c.is_whitespace() || ";&|()<>=:`".contains(c);
    // Between quotes or as one argument, a name may hold a space.
    let phrases = arguments.iter().flat_map(|argument| argument.split(['"', '\'']));
    let mut words = HashSet::new();
    for word in phrases.flat_map(|phrase| phrase.split(is_syntax).chain([phrase])) {
        let word = [WORKSPACE, "$PWD"].iter().find_map(|top| word.strip_prefix(top)).unwrap_or(word);
        let word = word.trim_matches('/').trim_start_matches("./");
        let scripts = SCRIPT_RUNNERS.iter().filter(|(programs, _)| programs.contains(&word)).flat_map(|(_, it)| *it);
        words.extend(scripts.copied().chain([word]).map(str::to_owned));
    }
    words
}
