//! Has the usual runners give single results with no change to the project, and gathers what they gave.
//!
//! Pytest takes its flags from a variable. The others get theirs from `shim.sh`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use regex::Regex;
use tempfile::TempDir;

use super::formats::junit::{self, Writer};
use super::formats::{go, jest, libtest, sarif};
use super::narrowing::Narrowing;
use super::results::MOST_CASES;
use super::{Results, report_files};
use crate::plan::Gate;
use crate::run::{Runner, Test};
use crate::sandbox::{Mount, Place, Sandbox};

const SHIM: &str = include_str!("shim.sh");
const PYTEST_SETTINGS: &str = "{pyproject.toml,pytest.toml,pytest.ini,.pytest.ini,setup.cfg,tox.ini}";
const SHIMMED: [&str; 3] = ["cargo", "go", "node"];

pub struct Collector {
    folder: TempDir,
    /// The folder and the workspace, as the command sees them.
    pub inside: String,
    pub workspace_inside: String,
    workspace: PathBuf,
    /// The gate's own `report`.
    glob: Option<String>,
    has_rerun: bool,
    started: SystemTime,
}

fn quoted(words: &[String]) -> Result<String> {
    Ok(shlex::try_join(words.iter().map(String::as_str))?)
}

/// Each call writes over the report of the one before.
fn ran_pytest_twice(output: &str) -> bool {
    static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^(?:=+ )?[0-9]+ (?:passed|failed|skipped)[a-z0-9, ]* in [0-9.]+s").expect("a valid pattern")
    });
    SUMMARY.find_iter(output).nth(1).is_some()
}

impl Collector {
    /// Readies `place` for one run of the gate. With any tests in `only`, the runners run just those.
    pub fn new(folder: TempDir, sandbox: &Sandbox, place: &mut Place, gate: &Gate, only: &[Test]) -> Result<Self> {
        let inside = sandbox.share(place, Mount::writable(folder.path(), "/reconvene/tests"));
        let collector = Self {
            inside: inside.to_string_lossy().into_owned(),
            workspace_inside: sandbox.workspace_inside(place).to_string_lossy().into_owned(),
            workspace: place.workspace.clone(),
            glob: gate.report.clone(),
            has_rerun: gate.rerun.is_some(),
            // By the clock of files, which is coarser than the system's.
            started: folder.path().metadata()?.modified()?,
            folder,
        };
        if gate.report.is_none() {
            collector.instruct_runners(sandbox, place, if collector.has_rerun { &[] } else { only })?;
        }
        Ok(collector)
    }

    fn instruct_runners(&self, sandbox: &Sandbox, place: &mut Place, tests: &[Test]) -> Result<()> {
        let variable = |name: &str| {
            let inherited = sandbox.environment().iter().rfind(|(known, _)| known == name);
            let inherited = || inherited.map(|(_, value)| value.to_string_lossy().into_owned());
            place.plan_env.get(name).cloned().or_else(inherited).unwrap_or_default()
        };
        let (path, own_addopts, inside) = (variable("PATH"), variable("PYTEST_ADDOPTS"), &self.inside);
        let only = Narrowing { tests, workspace: &self.workspace, inside: Path::new(&self.workspace_inside) };
        let settings = [
            ("reports", inside.clone()),
            ("own_addopts", own_addopts.clone()),
            ("only_cargo", quoted(&only.cargo())?),
            ("only_go", quoted(&only.go())?),
            ("only_node", quoted(&only.node())?),
            ("files_node", quoted(&only.node_files())?),
            ("only_jest", quoted(&only.jest(regex::escape))?),
            ("only_vitest", quoted(&only.jest(str::to_owned))?),
        ];
        let lines = settings.iter().map(|(name, value)| Ok(format!("{name}={}\n", shlex::try_quote(value)?)));
        let shims = self.folder.path().join("bin");
        fs::create_dir(&shims)?;
        fs::write(shims.join("settings"), lines.collect::<Result<String>>()?)?;
        fs::write(shims.join("shim"), SHIM)?;
        fs::set_permissions(shims.join("shim"), fs::Permissions::from_mode(0o700))?;
        // A program that is not installed must not seem to be.
        for program in SHIMMED.into_iter().filter(|program| which::which_in(program, Some(&path), "/").is_ok()) {
            symlink("shim", shims.join(program))?;
        }
        let addopts =
            quoted(&[vec![format!("--junitxml={inside}/1.pytest"), "--maxfail=0".into()], only.pytest()].concat())?;
        place.plan_env.insert("PATH".into(), format!("{inside}/bin:{path}"));
        if !self.pytest_has_its_own_report() {
            place.plan_env.insert("PYTEST_ADDOPTS".into(), format!("{addopts} {own_addopts}"));
        }
        Ok(())
    }

    /// The variable outranks the project's settings, so that report would not be written.
    fn pytest_has_its_own_report(&self) -> bool {
        let names_one = |_: &Path, text: &str| Ok(text.contains("--junitxml") || text.contains("--junit-xml"));
        [PYTEST_SETTINGS.to_owned(), format!("*/{PYTEST_SETTINGS}")].iter().any(|glob| {
            let files = report_files::find(&self.workspace, glob, SystemTime::UNIX_EPOCH).unwrap_or_default();
            report_files::read(&files, names_one).is_ok_and(|answers| answers.contains(&true))
        })
    }

    /// None if no runner gave any. An error says why a report cannot be used.
    pub fn results(&self, output: &str) -> Result<Option<Results>> {
        let parts = match &self.glob {
            Some(glob) => self.own_reports(glob)?,
            None => self.runners_reports()?.into_iter().chain(libtest::read(output)).chain(go::read(output)).collect(),
        };
        let mut results = parts.into_iter().reduce(Results::join);
        results.iter_mut().for_each(|results| results.has_gaps |= self.glob.is_none() && ran_pytest_twice(output));
        ensure!(!results.as_ref().is_some_and(Results::is_too_large), "there are more than {MOST_CASES} tests");
        for (name, case) in results.iter_mut().flat_map(|results| &mut results.cases).filter(|_| self.has_rerun) {
            *case = case.clone().run_by(Runner::Rerun, "", name);
        }
        Ok(results)
    }

    fn own_reports(&self, glob: &str) -> Result<Vec<Results>> {
        let paths = report_files::find(&self.workspace, glob, self.started)?;
        ensure!(!paths.is_empty(), "the command wrote no file that matches {glob}");
        report_files::read(&paths, |_, text| match text.trim_start() {
            json if json.starts_with('{') => sarif::read(json, &self.workspace_inside),
            xml => junit::read(xml, Writer::Unknown, &self.workspace_inside),
        })
    }

    fn runners_reports(&self) -> Result<Vec<Results>> {
        let paths = report_files::find(self.folder.path(), "*.{pytest,nextest,node,jest}", SystemTime::UNIX_EPOCH)?;
        report_files::read(&paths, |path, text| {
            let writer = match path.extension().and_then(|extension| extension.to_str()) {
                Some("pytest") => Writer::Pytest,
                Some("nextest") => Writer::Nextest,
                Some("node") => Writer::Node,
                _ => return jest::read(text, &self.workspace_inside),
            };
            junit::read(text, writer, &self.workspace_inside)
        })
    }
}
