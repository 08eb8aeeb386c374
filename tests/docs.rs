//! The manual: its examples are valid, its commands exist, and its links lead somewhere.

use std::path::{Path, PathBuf};

use reconvene::plan::{Config, Format, Plan, parse};
use reconvene::run::{Event, Sender};
use reconvene::wire::{Reply, Request, RequestKind};
use regex::Regex;

use crate::harness::*;

fn pages() -> Vec<(PathBuf, String)> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = [top.to_owned(), top.join("docs")].into_iter().flat_map(|folder| folder.read_dir().unwrap());
    let pages = files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "md"));
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// What the groups of `pattern` match, on every page.
fn found<const N: usize>(pattern: &str) -> Vec<(PathBuf, [String; N])> {
    let (pattern, mut found) = (Regex::new(pattern).unwrap(), Vec::new());
    for (path, page) in pages() {
        found.extend(pattern.captures_iter(&page).map(|it| (path.clone(), it.extract::<N>().1.map(str::to_owned))));
    }
    assert!(!found.is_empty(), "nothing matches {pattern}");
    found
}

#[test]
fn every_example_file_and_message_is_accepted() {
    for (page, [language, kind, example]) in found(r"(?s)```(toml|json) ?(\w*)\n(.*?)```") {
        let (format, example) = (if language == "toml" { Format::Toml } else { Format::Json }, example.as_bytes());
        let read = || -> anyhow::Result<()> {
            match kind.as_str() {
                "plan" => parse::<Plan>(example, format)?.validate_alone()?,
                "config" => parse::<Config>(example, format)?.validate()?,
                "reply" => drop(parse::<Reply>(example, format)?),
                "event" => drop(parse::<Event>(example, format)?),
                // Some tables of a configuration, which may name agents that are not shown.
                "" if format == Format::Toml => drop(parse::<Config>(example, format)?),
                kind => drop(Request::read(kind.parse::<RequestKind>()?, example, None, &Sender::on_broker(None))?),
            }
            Ok(())
        };
        read().unwrap_or_else(|error| panic!("a {language} example in {}: {error}", page.display()));
    }
}

#[test]
fn every_command_that_is_shown_exists_with_its_flags_and_has_an_example_in_its_help() {
    let (folder, flag) = (tempfile::tempdir().unwrap(), Regex::new(r" (--[a-z-]+)").unwrap());
    for (page, [command, rest]) in found(r"(?m)(?:^|`)reconvene ([a-z][a-z-]*(?: create)?)([^`#|\n]*)") {
        let mut program = clean_command(env!("CARGO_BIN_EXE_reconvene"), folder.path());
        let help = Finished::of(program.args(command.split(' ')).arg("--help")).ok();
        assert!(help.contains("Example"), "`{command} --help` has no example");
        for flag in flag.captures_iter(&rest) {
            assert!(help.contains(&flag[1]), "{}: `{command}` has no {}", page.display(), &flag[1]);
        }
    }
}

#[test]
fn every_link_leads_to_a_file() {
    for (page, [target]) in found(r"\]\(([^)#:]+)[)#]") {
        assert!(page.with_file_name(&target).exists(), "{} links to {target}", page.display());
    }
}
