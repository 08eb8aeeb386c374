//! What can be told from a command's output when it gives no single results.

use std::sync::LazyLock;

use regex::Regex;
use sha2::{Digest, Sha256};

use crate::support::text::Text;

const ROOM_FOR_FAILURES: usize = 4_000;
const LINES_AFTER_A_FAILURE: usize = 4;
const LONGEST_LINE: usize = 300;

fn pattern(parts: &[&str]) -> Regex {
    Regex::new(&format!("(?m){}", parts.join("|"))).expect("a valid pattern")
}

/// The first lines that look like failures, each with the few after it.
pub fn failure_lines(output: &str) -> String {
    static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&[
            r"^[ \t]*(?:not ok |FAIL|ERROR|E   |--- FAIL|✖|✗|×|●|Traceback)",
            r" FAILED|panicked at|(?:[Ee]rror|Exception)(?:\[[A-Z0-9]+\]| TS[0-9]+)?: ",
        ])
    });
    static PASS: LazyLock<Regex> = LazyLock::new(|| pattern(&[r"^\s*(?:ok |PASS|✔|✓)", r"\.\.\. ok$"]));
    let (mut found, mut from) = (String::new(), 0);
    while let Some(hit) = FAILURE.find_at(output, from).filter(|_| found.len() < ROOM_FOR_FAILURES) {
        from = output[..hit.start()].rfind('\n').map_or(0, |end| end + 1);
        let lines = output[from..].split_inclusive('\n').take(1 + LINES_AFTER_A_FAILURE);
        for line in lines {
            from += line.len();
            if PASS.is_match(line) {
                break;
            }
            found.extend([line[..line.floor_char_boundary(LONGEST_LINE)].trim_end(), "\n"]);
        }
    }
    found
}

/// The same for two runs that differ only in durations, times, temporary paths, or the order of their lines.
pub fn signature(status: i32, output: &str) -> Text {
    static PASSING_DETAIL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&[
            r"[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}T?",
            r"[0-9]{1,2}(?::[0-9]{2}){1,2}(?:[.,_][0-9]+)*",
            r"(?:[0-9]+(?:[.,][0-9]+)? ?(?:[nµum]?s|(?:milli)?sec(?:ond)?s?|m(?:in(?:ute)?s?)?|h))+(?-u:\b)",
            r"(?i-u:duration|elapsed|time|took)[a-z_]*[^0-9\n]{0,3}[0-9][0-9.]*",
            r#"/(?:var/)?tmp/[^\s'":]*"#,
            // The address of an object, and the number of a Rust thread.
            r"0x[0-9a-f]{8,}|\([0-9]+\) panicked",
        ])
    });
    let plain = PASSING_DETAIL.replace_all(output, "");
    // Runners pad their lines to a width, so the padding changes with a duration.
    let mut lines: Vec<_> = plain.lines().map(|line| line.trim_matches([' ', '=', '-'])).collect();
    lines.sort_unstable();
    format!("{status} {}", hex::encode(&Sha256::digest(lines.join("\n"))[..12])).into()
}

/// The program that the command wanted and did not find, unless that is a file of the repository.
pub fn missing_program(status: i32, output: &str) -> Option<Text> {
    static BY_THE_SHELL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&[r": ['‘]?(/[^\s:]+|[\w.+-]+)['’]?: (?:(?:command )?not found|No such file or directory)$"])
    });
    static BY_A_TOOL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&[r"^\S*python[0-9.]*: No module named (pytest|mypy|ruff)$", r"^error: no such command: `([\w-]+)`$"])
    });
    // Make has an exit status of its own, and prints its recipe's.
    let by_the_shell = (status == 127 || output.contains("] Error 127")).then(|| BY_THE_SHELL.captures(output));
    let found = by_the_shell.flatten().or_else(|| BY_A_TOOL.captures(output))?;
    Some(found.iter().skip(1).flatten().next()?.as_str()).filter(|name| !name.ends_with(".sh")).map(Text::from)
}
