//! Reading one verdict line. Prose never decides.

use crate::plan::GateKind;
use crate::run::Verdict;

/// The words that a kind of reviewer answers with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    Review,
    Safety,
}

const NEGATIONS: [&str; 5] = ["not", "no", "never", "cannot", "t"];

impl Scale {
    pub fn of(kind: GateKind) -> Option<Self> {
        match kind {
            GateKind::BuildTest => None,
            GateKind::Rubberduck => Some(Self::Review),
            GateKind::Rai => Some(Self::Safety),
        }
    }

    /// From the mildest to the gravest.
    fn tokens(self) -> &'static [(&'static str, Verdict)] {
        match self {
            Self::Review => &[("PASS", Verdict::Pass), ("REVISE", Verdict::RequestChanges)],
            Self::Safety => &[
                ("GREEN", Verdict::Pass),
                ("YELLOW", Verdict::Advisory),
                ("REVISE", Verdict::RequestChanges),
                ("RED", Verdict::Blocking),
            ],
        }
    }

    /// `PASS|REVISE`.
    pub fn legend(self) -> String {
        self.tokens().iter().map(|(token, _)| *token).collect::<Vec<_>>().join("|")
    }

    /// Whether the text after `VERDICT:` only repeats the prompt's list of choices.
    pub(super) fn is_legend(self, rest: &str) -> bool {
        let is_choice = |(word, (token, _)): (&str, &(&str, Verdict))| word.eq_ignore_ascii_case(token);
        rest.contains('|')
            && words(rest).count() == self.tokens().len()
            && words(rest).zip(self.tokens()).all(is_choice)
    }

    /// The gravest token in the text after `VERDICT:`. "Not GREEN" is unreadable, never a pass.
    pub(super) fn read(self, rest: &str) -> Option<Verdict> {
        let (mut gravest, mut is_denied, mut before) = (None, false, "");
        for word in words(rest) {
            if let Some((_, verdict)) = self.tokens().iter().find(|(token, _)| word.eq_ignore_ascii_case(token)) {
                gravest = gravest.max(Some(*verdict));
                is_denied |= NEGATIONS.iter().any(|negation| before.eq_ignore_ascii_case(negation));
            }
            before = word;
        }
        gravest.filter(|&verdict| !is_denied || verdict > Verdict::Advisory)
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}
