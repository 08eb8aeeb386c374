//! The marked lines with which an author asks or disagrees. Only its last paragraph counts, and only capitals.

use crate::support::text::Text;

pub const QUESTION_MARK: &str = "QUESTION:";
pub const DISPUTE_MARK: &str = "DISPUTE:";

/// Each runs from its mark to the next mark, or to the end.
#[derive(Debug, Default, PartialEq)]
pub struct AuthorsReply {
    pub question: Option<Text>,
    pub dispute: Option<Text>,
}

impl AuthorsReply {
    pub fn read(last_message: &str) -> Self {
        let mut paragraph: Vec<_> =
            last_message.trim_end().lines().rev().take_while(|it| !it.trim().is_empty()).collect();
        paragraph.reverse();
        let (mut texts, mut open) = ([String::new(), String::new()], None);
        for mut line in paragraph {
            let marked = [QUESTION_MARK, DISPUTE_MARK]
                .into_iter()
                .enumerate()
                .find_map(|(kind, it)| Some((kind, after(it, line)?)));
            if let Some((kind, rest)) = marked {
                (open, line) = (Some(kind), rest);
            }
            if let Some(kind) = open {
                texts[kind].extend([line, "\n"]);
            }
        }
        // Asked for a form, a model will fill it in even when it has nothing to say.
        let says_nothing =
            |text: &str| ["", "none", "n/a", "-"].contains(&text.trim_end_matches('.').to_lowercase().as_str());
        let [question, dispute] = texts.map(|text| Some(text.trim()).filter(|it| !says_nothing(it)).map(Text::from));
        Self { question, dispute }
    }
}

/// The mark may be in bold.
fn after<'a>(mark: &str, line: &'a str) -> Option<&'a str> {
    let line = line.trim_start_matches('\u{feff}');
    let rest = match line.strip_prefix("**") {
        Some(bold) => bold
            .strip_prefix(mark.trim_end_matches(':'))?
            .trim_start_matches("**")
            .strip_prefix(':')?
            .trim_start_matches("**"),
        None => line.strip_prefix(mark)?,
    };
    Some(rest.trim_start())
}
