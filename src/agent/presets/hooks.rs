//! The scripts that an agent's settings name as hooks. If one cannot be found, the agent denies every tool call.
//!
//! Only a command's program counts, or the script that it gives an interpreter. Its other words may name secrets.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use walkdir::WalkDir;

use super::settings::Settings;

const INTERPRETERS: [&str; 15] =
    ["sh", "bash", "dash", "zsh", "python", "uv", "node", "npx", "tsx", "bun", "deno", "ruby", "perl", "php", "env"];
const SCRIPT_TYPES: [&str; 12] = ["sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "php"];
const RULE_TYPES: [&str; 3] = ["yaml", "yml", "toml"];
const MOST_NEIGHBOURS: usize = 200;

/// A file as the worker finds it, and as a command in the sandbox will ask for it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Script {
    pub host: PathBuf,
    pub inside: PathBuf,
}

#[derive(Default)]
pub(super) struct Scripts {
    pub found: BTreeSet<Script>,
    /// Their hooks are left out.
    pub missing: BTreeSet<Script>,
}

/// Takes the hooks that cannot run out of `settings`. `locate` gives None for a word whose place cannot be told.
pub(super) fn gather(settings: &mut Settings, locate: impl Fn(&str) -> Option<Script>) -> Scripts {
    let locate = |word: &str| locate(word).filter(|script| is_program(&script.host));
    let mut scripts = Scripts::default();
    let mut can_run = |command: &str| {
        let named = named_scripts(command).into_iter().filter_map(|word| locate(&word));
        let (found, missing): (Vec<_>, Vec<_>) = named.partition(|script| script.host.is_file());
        scripts.found.extend(found.iter().flat_map(neighbours).chain(found.iter().cloned()));
        scripts.missing.extend(missing.iter().cloned());
        missing.is_empty()
    };
    let events = settings.get_mut("hooks").and_then(Value::as_object_mut).into_iter().flat_map(Settings::values_mut);
    let groups = events.filter_map(Value::as_array_mut).flatten();
    for hooks in groups.filter_map(|group| group.get_mut("hooks")?.as_array_mut()) {
        hooks.retain(|hook| command_line(hook).is_none_or(|command| can_run(&command)));
    }
    let helper = settings.get("apiKeyHelper").and_then(Value::as_str).map(named_scripts).unwrap_or_default();
    scripts.found.extend(helper.iter().filter_map(|word| locate(word)).filter(|script| script.host.is_file()));
    scripts
}

fn command_line(hook: &Value) -> Option<String> {
    let arguments = hook["args"].as_array().into_iter().flatten().filter_map(Value::as_str);
    Some(format!("{} {}", hook["command"].as_str()?, shlex::try_join(arguments).ok()?))
}

fn named_scripts(command: &str) -> Vec<String> {
    static SIMPLE_COMMAND: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?s)('[^']*'|"([^"\\]|\\.)*"|\\.|[^;&|\n'"\\])+"#).expect("a valid pattern"));
    let commands = SIMPLE_COMMAND.find_iter(command).filter_map(|found| shlex::split(found.as_str()));
    commands.flat_map(|words| in_simple_command(&words)).collect()
}

fn in_simple_command(words: &[String]) -> Vec<String> {
    let mut words = words.iter().skip_while(|word| word.contains('=') || *word == "exec");
    let Some(program) = words.next() else { return Vec::new() };
    let name =
        program.rsplit('/').next().unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let arguments: Vec<_> = words.filter(|_| INTERPRETERS.contains(&name)).collect();
    let mut scripts = match arguments[..] {
        [flag, line, ..] if name.ends_with("sh") && flag.starts_with('-') && flag.ends_with('c') => named_scripts(line),
        [flag, ..] if ["-c", "-e", "-m"].contains(&flag.as_str()) => Vec::new(),
        [first, ..] if first.contains('/') && !first.contains('=') => vec![first.clone()],
        _ => Vec::from_iter(arguments.iter().find(|word| has_type(word, &SCRIPT_TYPES)).map(ToString::to_string)),
    };
    scripts.extend(program.contains('/').then(|| program.clone()));
    scripts
}

/// A guard's patterns can stand where a program would, and name the very files that it guards.
fn is_program(file: &Path) -> bool {
    let is_executable = file.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0);
    is_executable || has_type(file, &SCRIPT_TYPES)
}

fn has_type(file: impl AsRef<Path>, types: &[&str]) -> bool {
    file.as_ref().extension().is_some_and(|extension| types.iter().any(|it| extension == *it))
}

/// What a script in a folder named `hooks` may import. Logs and state, which tell of other projects, stay behind.
fn neighbours(script: &Script) -> Vec<Script> {
    let folder_of = |file: &Path| file.ancestors().take(4).find(|it| it.ends_with("hooks")).map(Path::to_owned);
    let (Some(host), Some(inside)) = (folder_of(&script.host), folder_of(&script.inside)) else { return Vec::new() };
    let is_own = |name: &str| !name.starts_with('.') && name != "node_modules";
    let entries =
        WalkDir::new(&host).max_depth(3).into_iter().filter_entry(|it| is_own(&it.file_name().to_string_lossy()));
    let files = entries.flatten().map(|entry| entry.into_path());
    files
        .filter(|file| (has_type(file, &SCRIPT_TYPES) || has_type(file, &RULE_TYPES)) && file.is_file())
        .filter_map(|file| Some(Script { inside: inside.join(file.strip_prefix(&host).ok()?), host: file }))
        .take(MOST_NEIGHBOURS)
        .collect()
}
