//! Recognising that an agent is rate limited or not signed in, which is no fault of its work.
//!
//! Text that is known to be an error is read broadly. Ordinary output is read narrowly, because an agent may well be
//! working on rate limits or logins: the complaint must open its line, or follow an error's label.

use std::sync::LazyLock;

use regex::Regex;

use crate::plan::Agent;

const LIMIT: &str = concat!(
    r"(usage|rate|session|weekly|daily|[0-9]+-hour) limit (has been |was |is )?(reached|exceeded|hit)\b",
    r"|(hit|reached|exceeded) your ([a-z0-9-]+ ){0,2}(limit|quota)|quota (exceeded|exhausted)",
);
const LIMIT_ERROR: &str = r"\b(429|529)\b|rate[ _-]?limit|usage[ _]limit|too many requests|quota|overloaded|resource[ _](has been )?exhausted";
const LOGIN: &str = r"not (logged|signed) in|(invalid|incorrect|missing) api key|please (run /login|log ?in|sign in)";
const LOGIN_ERROR: &str = concat!(
    r"\b401\b|authenticat|unauthori[sz]ed|api[ _-]?key|not (logged|signed) in|/login|(log|sign) in again",
    r"|invalid_grant|refresh[ _](oauth )?token|token refresh",
);

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?i){source}")).expect("a valid pattern")
}

/// Of a line: `phrase` within its first words, or else `error` after a label such as `API Error:`.
fn opening(phrase: &str, error: &str) -> Regex {
    pattern(&format!(r#"^\s*(\S+\s+){{0,3}}[\[(]?({phrase})|^\s*(\S+\s+){{0,2}}\S*error[:\]"].*({error}|{phrase})"#))
}

static LIMIT_IN_OUTPUT: LazyLock<Regex> =
    LazyLock::new(|| opening(LIMIT, r"\b429\b|rate_limit_(error|exceeded)|too many requests|resource_exhausted"));
static LIMIT_IN_ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("{LIMIT_ERROR}|{LIMIT}")));
static LOGIN_IN_OUTPUT: LazyLock<Regex> = LazyLock::new(|| opening(LOGIN, "authentication_error|401 unauthorized"));
static LOGIN_IN_ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(LOGIN_ERROR));

/// A complaint is the last thing that an agent says.
fn last_lines(said: &str) -> impl Iterator<Item = &str> {
    said.lines().rev().filter(|line| !line.trim().is_empty()).take(4)
}

fn is_own_pattern(agent: &Agent, text: &str) -> bool {
    agent.rate_limit_patterns.iter().filter_map(|source| Regex::new(source).ok()).any(|own| own.is_match(text))
}

pub(crate) fn limit_line<'a>(agent: &Agent, said: &'a str) -> Option<&'a str> {
    last_lines(said).find(|line| LIMIT_IN_OUTPUT.is_match(line) || is_own_pattern(agent, line))
}

pub(crate) fn login_line(said: &str) -> Option<&str> {
    last_lines(said).find(|line| LOGIN_IN_OUTPUT.is_match(line))
}

pub(crate) fn is_limit_error(agent: &Agent, error: &str) -> bool {
    LIMIT_IN_ERROR.is_match(error) || is_own_pattern(agent, error)
}

pub(crate) fn is_login_error(error: &str) -> bool {
    LOGIN_IN_ERROR.is_match(error)
}
