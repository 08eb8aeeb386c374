//! How each kind of project is set up and tested, going by the files at its root.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use super::linters::{Linter, Settings};
use super::project::read;

const NODES_OWN_RUNNER: &str = "node --test";

pub struct Toolchain {
    pub gate: &'static str,
    pub test: &'static str,
    setup: Option<String>,
    pub keep: Option<&'static str>,
    pub linters: Vec<Linter>,
}

impl Toolchain {
    pub fn all_in(root: &Path) -> Vec<Self> {
        let settings = Settings::of(root);
        [rust, go, node, python].into_iter().filter_map(|find| find(root, &settings)).collect()
    }

    /// With the packages that its linters need.
    pub fn setup(&self) -> Option<String> {
        let packages: BTreeSet<_> = self.linters.iter().filter_map(|linter| linter.package).collect();
        Some(packages.into_iter().fold(self.setup.clone()?, |setup, package| format!("{setup} {package}")))
    }

    /// The gate's `env` line, if it needs one. A verdict starts with no `target`, so only sccache can spare it compiling.
    pub fn gate_env(&self) -> &'static str {
        if self.gate == "rust" && which::which("sccache").is_ok() {
            "\nenv = { RUSTC_WRAPPER = \"sccache\" }"
        } else {
            ""
        }
    }

    pub fn advice(&self) -> Option<String> {
        let test = self.test;
        (test == NODES_OWN_RUNNER)
            .then(|| format!("package.json has no test script, and `{test}` passes if it finds no tests."))
    }
}

fn rust(root: &Path, settings: &Settings) -> Option<Toolchain> {
    let test = "cargo test --workspace";
    root.join("Cargo.toml").exists().then(|| Toolchain {
        gate: "rust",
        test,
        setup: None,
        keep: Some("target"),
        linters: settings.rust(),
    })
}

fn go(root: &Path, settings: &Settings) -> Option<Toolchain> {
    root.join("go.mod").exists().then(|| Toolchain {
        gate: "go",
        test: "go test ./...",
        setup: None,
        keep: None,
        linters: settings.go(),
    })
}

fn node(root: &Path, settings: &Settings) -> Option<Toolchain> {
    let manifest: Value = read(&root.join("package.json")).ok()?;
    let managers = [
        ("pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm test"),
        ("yarn.lock", "yarn install --frozen-lockfile", "yarn test"),
        ("bun.lock", "bun install --frozen-lockfile", "bun run test"),
        ("package-lock.json", "npm ci", "npm test"),
    ];
    let manager = managers.into_iter().find(|(lock, ..)| root.join(lock).exists());
    let (_, setup, test) = manager.unwrap_or(("", "npm install --no-package-lock", "npm test"));
    // `npm init` writes a test script that always fails.
    let has_script = manifest["scripts"]["test"].as_str().is_some_and(|script| !script.contains("no test specified"));
    let test = if has_script { test } else { NODES_OWN_RUNNER };
    let linters = settings.node(setup.split(' ').next()?);
    Some(Toolchain { gate: "node", test, setup: Some(setup.to_owned()), keep: Some("node_modules"), linters })
}

fn python(root: &Path, settings: &Settings) -> Option<Toolchain> {
    let has = |file: &&str| root.join(file).exists();
    let toolchain = |test, setup| Toolchain {
        gate: "python",
        test,
        setup: Some(setup),
        keep: Some(".venv"),
        linters: settings.python(has(&"uv.lock")),
    };
    if has(&"uv.lock") {
        return Some(toolchain("uv run --with pytest python -m pytest", "uv sync --frozen".to_owned()));
    }
    ["pyproject.toml", "setup.py", "requirements.txt", "pytest.ini", "tox.ini"].into_iter().find(has)?;
    let lists = ["requirements.txt", "requirements-dev.txt", "requirements-test.txt"].into_iter().filter(has);
    let mut wanted: String = lists.map(|file| format!(" -r {file}")).collect();
    // A pyproject.toml may hold nothing but tools' settings, and then there is nothing to install.
    let manifest: Value = read(&root.join("pyproject.toml")).unwrap_or_default();
    if has(&"setup.py") || manifest["project"].is_object() || manifest["build-system"].is_object() {
        let extras = &manifest["project"]["optional-dependencies"];
        let extra = ["test", "tests", "dev"].into_iter().find(|name| extras[name].is_array());
        wanted += &extra.map_or(" -e .".to_owned(), |name| format!(" -e '.[{name}]'"));
    }
    Some(toolchain(
        ".venv/bin/python -m pytest",
        // pip uninstalls nothing, so without `--clear` work that drops a needed package would pass.
        format!("python3 -m venv --clear .venv && .venv/bin/pip install -q pytest{wanted}"),
    ))
}
