//! Recognising that an agent is rate limited, out of credit or not signed in, which is no fault of its work.
//!
//! Text that is known to be an error is read broadly. Ordinary output is read narrowly, because an agent may well be
//! working on rate limits, billing or logins: the complaint must open its line, or follow an error's label.

use std::sync::LazyLock;

use regex::Regex;

use crate::plan::Agent;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Complaint {
    /// It passes with time.
    Limit,
    /// The provider's servers fail, which passes too.
    Outage,
    /// It lasts until somebody pays, or raises a cap.
    NoCredit,
    SignedOut,
}

const LIMIT: &str = concat!(
    r"(usage|rate|session|weekly|daily|[0-9]+-hour) limit (has been |was |is )?(reached|exceeded|hit)\b",
    r"|(hit|reached|exceeded) your ([a-z0-9-]+ ){0,2}(limit|quota)|quota (exceeded|exhausted)",
    r"|(model|api) is (currently |temporarily )?at capacity",
);
const LIMIT_ERROR: &str = concat!(
    r"\b(429|529)\b|rate[ _-]?limit|usage[ _]?limit|too many requests|quota|overloaded",
    r"|resource[ _](has been )?exhausted|at capacity|capacity (is )?unavailable|high demand",
);
const OUTAGE_ERROR: &str =
    r"(error:?|status:?|http) 50[0234]\b|internal ?server ?error|server had an error|service unavailable|bad gateway";
/// The providers' own sentences. In ordinary output one must stand whole, at the start of its line.
const CREDIT: &str = concat!(
    r"(your )?credit balance is too low( to access the anthropic api)?|your prepayment credits are depleted",
    r"|(you['’]re |you are |your [a-z]+ is )?out of (credits|usage credits|extra usage|usage)",
    r"|you(['’]ve| have)? (hit|reached) your ([a-z]+ )?spend (cap|limit)( set [a-z ]+)?",
    r"|quota exceeded\. check your plan and billing details",
);
const CREDIT_CODE: &str = r"billing_error|account_on_hold|insufficient_quota|credit balance is too low";
const CREDIT_ERROR: &str = concat!(
    r"(error:?|status:?|http) 402\b|payment required|spend(ing)?[ _]?(cap|limit)|specified api usage limits",
    r"|(insufficient|no|requires more) (credits?|balance|funds)\b|(requires|include) (usage credits|extra usage)",
);
/// OpenAI says this for an empty account. Google and Alibaba say it for a limit per minute, and link to their own pages.
const CHECK_BILLING: &str = "check your plan and billing details";
const PER_MINUTE: &str = "google|aliyun|alibabacloud";
const LOGIN: &str = r"not (logged|signed) in|(invalid|incorrect|missing) api key|please (run /login|log ?in|sign in)";
const LOGIN_ERROR: &str = concat!(
    r"\b401\b|authenticat|unauthori[sz]ed|api[ _-]?key|not (logged|signed) in|/login|(log|sign) in again",
    r"|invalid_grant|refresh[ _](oauth )?token|token refresh",
);
/// It may come with talk of a quota, which will never be renewed.
const LOGIN_ENDED: &str = "free tier (has been|was) discontinued";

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
static OUTAGE_IN_ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(OUTAGE_ERROR));
static CREDIT_IN_OUTPUT: LazyLock<Regex> = LazyLock::new(|| {
    let label = r"\[?(api |stream )?error:";
    pattern(&format!(r"^\s*({label} ([0-9]{{3}} )?)?({CREDIT})\s*([.!·∙\]]|$)|^\s*{label}.*\{{.*({CREDIT_CODE})"))
});
static CREDIT_IN_ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("{CREDIT}|{CREDIT_CODE}|{CREDIT_ERROR}")));
static PER_MINUTE_IN_ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(PER_MINUTE));
static LOGIN_ENDED_IN_ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(LOGIN_ENDED));
static LOGIN_IN_OUTPUT: LazyLock<Regex> = LazyLock::new(|| opening(LOGIN, "authentication_error|401 unauthorized"));
static LOGIN_IN_ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(LOGIN_ERROR));

impl Complaint {
    /// For text that is known to be an error.
    pub fn in_error(agent: &Agent, error: &str) -> Option<Self> {
        let has_no_credit = match error.contains(CHECK_BILLING) {
            true => !PER_MINUTE_IN_ERROR.is_match(error),
            false => CREDIT_IN_ERROR.is_match(error),
        };
        let signs = [
            (is_own_pattern(agent, error), Self::Limit),
            (LOGIN_ENDED_IN_ERROR.is_match(error), Self::SignedOut),
            (has_no_credit, Self::NoCredit),
            (LIMIT_IN_ERROR.is_match(error), Self::Limit),
            (OUTAGE_IN_ERROR.is_match(error), Self::Outage),
            (is_login_error(error), Self::SignedOut),
        ];
        signs.into_iter().find_map(|(is_seen, complaint)| is_seen.then_some(complaint))
    }

    /// For the output of an agent that has failed, which may just as well be about the work. With the line that says so.
    pub fn in_output<'a>(agent: &Agent, said: &'a str) -> Option<(Self, &'a str)> {
        let credit = last_lines(said).find(|line| is_credit_line(agent, line));
        let lines =
            [(Self::NoCredit, credit), (Self::Limit, limit_line(agent, said)), (Self::SignedOut, login_line(said))];
        lines.into_iter().find_map(|(complaint, line)| Some((complaint, line?)))
    }
}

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

/// Whether a provider's refusal for want of credit is all that was said.
pub(crate) fn is_only_about_credit(agent: &Agent, said: &str) -> bool {
    last_lines(said).count() == 1 && is_credit_line(agent, said)
}

fn is_credit_line(agent: &Agent, line: &str) -> bool {
    CREDIT_IN_OUTPUT.is_match(line) && !is_own_pattern(agent, line)
}

pub(crate) fn is_login_error(error: &str) -> bool {
    LOGIN_IN_ERROR.is_match(error)
}
