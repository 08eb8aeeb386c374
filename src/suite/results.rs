//! All the tests of one run of a command.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::run::{Runner, Selector, TestStatus};
use crate::support::text::Text;

pub(super) const MOST_CASES: usize = 500_000;
const LONGEST_NAME: usize = 300;
const LONGEST_MESSAGE: usize = 2_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Results {
    pub cases: BTreeMap<Text, Case>,
    /// Some results could not be read, so a name that is missing here may have run.
    pub has_gaps: bool,
    /// The command passed, so whatever is listed as failed, such as a warning, does not fail it.
    pub are_of_a_pass: bool,
}

/// Only what a comparison needs is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub status: TestStatus,
    pub kind: CaseKind,
    #[serde(skip)]
    pub message: Text,
    #[serde(skip)]
    pub selector: Option<Selector>,
    /// For a linter's finding.
    #[serde(skip)]
    pub file: Option<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CaseKind {
    Test,
    /// Go's are the cases of their parent, and are named after it with a slash.
    Subtest,
    /// A file or a package that did not load, build or finish. It hides its tests, and is listed only if it fails.
    Group,
    Lint,
}

impl Case {
    pub fn new(kind: CaseKind, status: TestStatus, message: &str) -> Self {
        let message = if status == TestStatus::Failed { message.trim() } else { "" };
        Self { status, kind, message: Text::from(message).shortened(LONGEST_MESSAGE), selector: None, file: None }
    }

    /// Only a short and plain name is handed to a runner, where it must not read as an option.
    pub fn run_by(self, runner: Runner, scope: &str, name: &str) -> Self {
        let is_plain =
            |word: &str| word.len() <= LONGEST_NAME && !word.starts_with('-') && !word.contains(char::is_control);
        let selector = || Selector { runner, scope: scope.into(), name: name.into() };
        Self { selector: (is_plain(scope) && is_plain(name)).then(selector), ..self }
    }

    pub fn has_failed(&self) -> bool {
        self.status == TestStatus::Failed
    }
}

impl Results {
    /// Of two cases with one name, a failure counts before a pass, and that before a skip.
    pub fn add(&mut self, name: &str, case: Case) {
        if self.is_too_large() {
            return;
        }
        let name = one_line(name);
        if self.cases.get(&name).is_none_or(|known| known.status < case.status) {
            self.cases.insert(name, case);
        }
    }

    /// It then takes no more, and must not be used.
    pub fn is_too_large(&self) -> bool {
        self.cases.len() > MOST_CASES
    }

    pub fn join(mut self, other: Self) -> Self {
        self.has_gaps |= other.has_gaps;
        other.cases.into_iter().for_each(|(name, case)| self.add(&name, case));
        self
    }

    pub fn status(&self, name: &Text) -> TestStatus {
        self.cases.get(name).map_or(TestStatus::Absent, |case| case.status)
    }
}

/// A long name is cut, and ends in a hash that keeps it apart from others.
fn one_line(name: &str) -> Text {
    let line = Text::escaped(name.trim());
    if line.len() <= LONGEST_NAME {
        return line;
    }
    let start = &line[..line.floor_char_boundary(LONGEST_NAME - 20)];
    format!("{start}… {}", hex::encode(&Sha256::digest(name)[..4])).into()
}
