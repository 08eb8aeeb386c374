//! Reading one verdict line. Prose never decides.

use crate::plan::GateKind;
use crate::run::Verdict;

/// The words that a kind of reviewer answers with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    Review,
    Safety,
}

/// "t" is the end of "can't" and "isn't".
const NEGATIONS: [&str; 4] = ["not", "never", "cannot", "t"];
const CONDITIONS: [&str; 7] = ["if", "only", "once", "unless", "provided", "pending", "will"];
/// What reviewers write when they stray from the choices.
const REJECTIONS: [&str; 8] = ["fail", "fails", "failed", "reject", "rejected", "block", "blocked", "unsafe"];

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
            Self::Review => {
                &[("PASS", Verdict::Pass), ("ADVISORY", Verdict::Advisory), ("REVISE", Verdict::RequestChanges)]
            }
            Self::Safety => &[
                ("GREEN", Verdict::Pass),
                ("YELLOW", Verdict::Advisory),
                ("REVISE", Verdict::RequestChanges),
                ("RED", Verdict::Blocking),
            ],
        }
    }

    /// `PASS|ADVISORY|REVISE`.
    pub fn legend(self) -> String {
        self.tokens().iter().map(|(token, _)| *token).collect::<Vec<_>>().join("|")
    }

    /// Whether the text after `VERDICT:` only repeats the prompt's list of choices.
    pub(crate) fn is_legend(self, rest: &str) -> bool {
        let needed = |word: &&str| !word.eq_ignore_ascii_case("ADVISORY");
        let choices = self.tokens().iter().map(|(token, _)| *token).filter(needed);
        rest.contains('|') && words(rest).filter(needed).map(str::to_ascii_uppercase).eq(choices)
    }

    /// The gravest token in the text after `VERDICT:`. One that would let the work through must plainly be meant.
    pub(crate) fn read(self, rest: &str) -> Option<Verdict> {
        let words: Vec<_> = words(rest).collect();
        let verdict_of = |word: &str| self.tokens().iter().find(|(token, _)| word.eq_ignore_ascii_case(token));
        let (places, verdicts): (Vec<_>, Vec<_>) =
            words.iter().enumerate().filter_map(|(place, word)| Some((place, verdict_of(word)?.1))).unzip();
        verdicts.into_iter().max().filter(|&gravest| gravest > Verdict::Advisory || is_meant(&words, &places))
    }
}

/// Whether the tokens at `places` are the answer, unlike those in "not a PASS" or "unsafe, far from green".
fn is_meant(words: &[&str], places: &[usize]) -> bool {
    let is_in = |list: &[&str], word: &str| list.iter().any(|it| word.eq_ignore_ascii_case(it));
    let is_denied = |&place: &usize| {
        words[..place].last().is_some_and(|&before| is_in(&NEGATIONS, before) || is_in(&["no"], before))
            || words.get(place + 1).is_some_and(|after| is_in(&CONDITIONS, after))
            || matches!(words[place + 1..], [verb, not, ..] if is_in(&["is", "isn"], verb) && is_in(&NEGATIONS, not))
    };
    let (lead, first) = (&words[..places[0]], words[places[0]]);
    (lead.is_empty() || !first.contains(char::is_lowercase))
        && !lead.iter().any(|word| is_in(&NEGATIONS, word) || is_in(&REJECTIONS, word))
        && !words.iter().any(|word| is_in(&REJECTIONS, word) && !word.contains(char::is_lowercase))
        && !places.iter().any(is_denied)
}

/// The words that are no scale's tokens.
pub(crate) fn other_words(text: &str) -> impl Iterator<Item = &str> {
    let tokens = || [Scale::Review, Scale::Safety].into_iter().flat_map(Scale::tokens);
    words(text).filter(move |word| !tokens().any(|(token, _)| word.eq_ignore_ascii_case(token)))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}
