//! The formatter, linter and type checker that a project configures for itself.

use std::path::Path;

use serde_json::Value;

use super::project::read;

pub struct Linter {
    /// What its gate is called.
    pub name: &'static str,
    pub command: String,
    /// The Python package that `setup` must install for it.
    pub package: Option<&'static str>,
}

fn linter(name: &'static str, command: impl Into<String>) -> Linter {
    Linter { name, command: command.into(), package: None }
}

/// What the project's files say of its tools.
pub struct Settings<'a> {
    root: &'a Path,
    /// The text of its CI files and task lists. A tool with no settings file is configured by being run there.
    routines: String,
}

impl<'a> Settings<'a> {
    pub fn of(root: &'a Path) -> Self {
        let workflows = root.join(".github/workflows").read_dir().into_iter().flatten().flatten().map(|it| it.path());
        let others = [".gitlab-ci.yml", ".pre-commit-config.yaml", "Makefile", "justfile"].map(|file| root.join(file));
        Self { root, routines: workflows.chain(others).flat_map(std::fs::read_to_string).collect() }
    }

    fn has(&self, files: &[&str]) -> bool {
        files.iter().any(|file| self.root.join(file).exists())
    }

    fn runs(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.routines.contains(word))
    }

    fn manifest(&self, file: &str) -> Value {
        read(&self.root.join(file)).unwrap_or_default()
    }

    pub fn rust(&self) -> Vec<Linter> {
        let manifest = self.manifest("Cargo.toml");
        let has_lints = [&manifest, &manifest["workspace"]].iter().any(|table| table["lints"]["clippy"].is_object());
        let formats = self.has(&["rustfmt.toml", ".rustfmt.toml"]) || self.runs(&["cargo fmt"]);
        let lints = has_lints || self.has(&["clippy.toml", ".clippy.toml"]) || self.runs(&["cargo clippy"]);
        let found = [
            formats.then(|| linter("format", "cargo fmt --all --check")),
            lints.then(|| linter("lint", "cargo clippy --workspace --all-targets -- -D warnings")),
        ];
        found.into_iter().flatten().collect()
    }

    pub fn go(&self) -> Vec<Linter> {
        let has_golangci = self.has(&[".golangci.yml", ".golangci.yaml", ".golangci.toml", ".golangci.json"]);
        let vet = || self.runs(&["go vet"]).then(|| linter("lint", "go vet ./..."));
        // It lists the files at fault, and exits with 0 all the same.
        let gofmt = r#"files=$(gofmt -l .) && test -z "$files" || { echo "Run gofmt on: $files"; exit 1; }"#;
        let found = [
            self.runs(&["gofmt", "go fmt"]).then(|| linter("format", gofmt)),
            has_golangci.then(|| linter("lint", "golangci-lint run")).or_else(vet),
        ];
        found.into_iter().flatten().collect()
    }

    /// `manager` is `npm` or one like it.
    pub fn node(&self, manager: &str) -> Vec<Linter> {
        let manifest = self.manifest("package.json");
        let only_checks = |script: &str| !script.contains("--fix") && !script.contains("--write");
        let script = |names: &[&str]| {
            let name = names.iter().find(|name| manifest["scripts"][name].as_str().is_some_and(only_checks))?;
            Some(format!("{manager} run {name}"))
        };
        let tool = |package: &str, command: &str| {
            manifest["devDependencies"][package].is_string().then(|| format!("node_modules/.bin/{command}"))
        };
        let tsc = || tool("typescript", "tsc --noEmit").filter(|_| self.has(&["tsconfig.json"]));
        let found = [
            ("format", script(&["format:check", "check:format"]).or_else(|| tool("prettier", "prettier --check ."))),
            (
                "lint",
                script(&["lint"]).or_else(|| tool("eslint", "eslint .").or(tool("@biomejs/biome", "biome check"))),
            ),
            ("types", script(&["typecheck", "type-check", "check:types"]).or_else(tsc)),
        ];
        found.into_iter().filter_map(|(name, command)| Some(linter(name, command?))).collect()
    }

    pub fn python(&self, uses_uv: bool) -> Vec<Linter> {
        let tools = &self.manifest("pyproject.toml")["tool"];
        let has_ruff = tools["ruff"].is_object() || self.has(&["ruff.toml", ".ruff.toml"]);
        let ruff_formats = tools["ruff"]["format"].is_object() || self.runs(&["ruff format", "ruff-format"]);
        let has_mypy = tools["mypy"].is_object() || self.has(&["mypy.ini", ".mypy.ini"]);
        let mypy_has_files = ["files", "packages", "modules"].iter().any(|key| !tools["mypy"][key].is_null());
        let black = tools["black"].is_object().then_some(("black", " --check --diff ."));
        let flake8 = self.has(&[".flake8"]).then_some(("flake8", " --extend-exclude .venv"));
        let found = [
            ("format", ruff_formats.then_some(("ruff", " format --diff")).or(black)),
            ("lint", has_ruff.then_some(("ruff", " check --no-fix")).or(flake8)),
            ("types", has_mypy.then_some(("mypy", if mypy_has_files { "" } else { " ." }))),
        ];
        let run = |(name, tool): (_, Option<(&'static str, &str)>)| {
            let (package, arguments) = tool?;
            Some(if uses_uv {
                linter(name, format!("uv run --with {package} {package}{arguments}"))
            } else {
                Linter { package: Some(package), ..linter(name, format!(".venv/bin/python -m {package}{arguments}")) }
            })
        };
        found.into_iter().filter_map(run).collect()
    }
}
