//! The arguments with which each runner runs only some tests. It does no harm if it runs a few more.

use std::collections::BTreeSet;
use std::path::Path;

use crate::plan::CommandLine;
use crate::run::{Runner, Selector, Test};

pub(super) struct Narrowing<'a> {
    pub tests: &'a [Test],
    /// As the worker sees it, and as the command does.
    pub workspace: &'a Path,
    pub inside: &'a Path,
}

/// The gate's `rerun` command, handed the tests' names.
pub fn rerun_words(rerun: &CommandLine, tests: &[Test]) -> Vec<String> {
    let names = tests.iter().filter_map(|test| Some(test.selector.as_ref()?.name.to_string()));
    let start = match rerun {
        CommandLine::Shell(script) => {
            let takes_them = ["$@", "$*", "${@", "${*"].iter().any(|all| script.contains(all));
            let script = if takes_them { script.clone() } else { format!("{} \"$@\"", script.trim_end()) };
            vec!["sh".to_owned(), "-c".to_owned(), script, "sh".to_owned()]
        }
        CommandLine::Words(words) => words.clone(),
    };
    start.into_iter().chain(names).collect()
}

fn joined<'a>(words: impl IntoIterator<Item = &'a str>, between: &str) -> String {
    Vec::from_iter(BTreeSet::from_iter(words)).join(between)
}

impl Narrowing<'_> {
    fn selectors(&self, runner: Runner) -> impl Iterator<Item = &Selector> + Clone {
        self.tests.iter().filter_map(|test| test.selector.as_ref()).filter(move |it| it.runner == runner)
    }

    /// A regular expression for any of their names. None if there are none, or a whole file is wanted.
    fn any_name(&self, runner: Runner) -> Option<String> {
        let names: Vec<_> = self.selectors(runner).map(|selector| regex::escape(&selector.name)).collect();
        let is_usable = !names.is_empty() && !names.iter().any(String::is_empty);
        is_usable.then(|| format!("({})", joined(names.iter().map(String::as_str), "|")))
    }

    /// Those that this tree has.
    fn files(&self, runner: Runner) -> Vec<String> {
        let files: BTreeSet<_> = self.selectors(runner).map(|selector| &*selector.scope).collect();
        let present = files.into_iter().filter(|file| !file.starts_with('/') && self.workspace.join(file).is_file());
        present.map(|file| self.inside.join(file).to_string_lossy().into_owned()).collect()
    }

    /// Paths would be added to the command's own, so `python_files` is what keeps other modules from being imported.
    pub fn pytest(&self) -> Vec<String> {
        let selectors = self.selectors(Runner::Pytest);
        let files = joined(selectors.clone().flat_map(|selector| selector.scope.split('.')), ".py ");
        let names = joined(selectors.map(|selector| &*selector.name), " or ");
        let flags = ["--tb=line".into(), format!("-opython_files={files}.py"), "-k".into()];
        if names.is_empty() { Vec::new() } else { flags.into_iter().chain([names]).collect() }
    }

    pub fn cargo(&self) -> Vec<String> {
        self.selectors(Runner::Cargo).map(|selector| selector.name.to_string()).collect()
    }

    pub fn go(&self) -> Vec<String> {
        self.any_name(Runner::Go).map_or(Vec::new(), |names| vec!["-vet=off".into(), format!("-run=^{names}$")])
    }

    pub fn node(&self) -> Vec<String> {
        Vec::from_iter(self.any_name(Runner::Node).map(|names| format!("--test-name-pattern=^{names}$")))
    }

    /// Node takes them as globs.
    pub fn node_files(&self) -> Vec<String> {
        self.files(Runner::Node).iter().map(|file| globset::escape(file)).collect()
    }

    /// Jest takes a path as a regular expression, and Vitest as it is.
    pub fn jest(&self, path: fn(&str) -> String) -> Vec<String> {
        let names = self.any_name(Runner::Jest).map(|names| format!("--testNamePattern={names}"));
        self.files(Runner::Jest).iter().map(|file| path(file)).chain(names).collect()
    }
}
