//! An author's `QUESTION:` and `DISPUTE:` lines.

use reconvene::agent::AuthorsReply;

use super::*;

fn reply(message: &str) -> [Option<String>; 2] {
    let AuthorsReply { question, dispute } = AuthorsReply::read(message);
    [question, dispute].map(|text| text.map(|it| it.to_string()))
}

#[test]
fn only_a_mark_in_capitals_that_starts_a_line_of_the_last_paragraph_counts() {
    for polite in [
        "Done. Any question: just ask.",
        "Question: would you like more tests?",
        "QUESTION: Which one?\n\nI chose the first, and it is done.",
        "I did not need a QUESTION: line.",
        "> QUESTION: quoted",
        "QUESTIONS: none",
        "Done.\n\nQUESTION: None.\nDISPUTE: n/a",
        "QUESTION:",
    ] {
        assert_eq!(reply(polite), [None, None], "{polite}");
    }
}

#[test]
fn each_runs_to_the_next_mark() {
    let said = reply("Done.\n\nSo far so good.\nDISPUTE: It is used.\nSee line 3.\nQUESTION: Keep it?\n- yes\n- no");
    assert_eq!(said, [Some("Keep it?\n- yes\n- no".to_owned()), Some("It is used.\nSee line 3.".to_owned())]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_question_reads_the_same_however_it_is_dressed(
        before in prose(),
        mark in select(vec!["QUESTION: ", "QUESTION:", "**QUESTION:** ", "**QUESTION**: ", "\u{feff}QUESTION: "]),
        question in "[A-Z][a-z ]{5,40}\\?",
        end in select(vec!["", "\n", "\n\n \n"]),
        line_break in select(vec!["\n", "\r\n"]),
    ) {
        let message = format!("{before}{mark}{question}{end}").replace('\n', line_break);
        prop_assert_eq!(reply(&message), [Some(question), None]);
    }

    #[test]
    fn nothing_before_a_blank_line_counts(earlier in jumble(&["QUESTION:", "DISPUTE:", "**", "\n", " ", "why"])) {
        let earlier = String::from_utf8_lossy(&earlier);
        let is_said = |text: &Option<String>| text.as_ref().is_none_or(|it| !it.trim().is_empty());
        prop_assert!(reply(&earlier).iter().all(is_said));
        prop_assert_eq!(reply(&format!("{earlier}\n\nDone.")), [None, None]);
    }
}
