//! The verdict line.

use reconvene::run::Verdict;

use super::*;

const SAFETY: Option<Scale> = Some(Scale::Safety);
const REVIEW: Option<Scale> = Some(Scale::Review);
const TOKENS: [(&str, Verdict); 4] = [
    ("GREEN", Verdict::Pass),
    ("Yellow", Verdict::Advisory),
    ("revise", Verdict::RequestChanges),
    ("RED", Verdict::Blocking),
];
const FRAGMENTS: &[&str] = &[
    "VERDICT:",
    "\nVERDICT: ",
    "\nTARGET_FILES:",
    "PASS",
    "RED",
    "GREEN",
    "not ",
    "\n",
    "\r\n",
    "\n- ",
    "> ",
    "**",
    "`",
    "\n```",
    "\n~~~\n",
    " ",
    ", ",
    "|",
    "a.rs",
    "🔴",
    "🟡",
    "\x1b[31m",
    "\0",
    "é",
];

/// A line with one to three tokens, and the gravest of them.
fn verdict_line() -> impl Strategy<Value = (String, Verdict)> {
    let tokens = prop::collection::vec(select(TOKENS.to_vec()), 1..=3);
    (tokens, select(vec![" ", ", or ", "/"])).prop_flat_map(|(tokens, between)| {
        let (words, verdicts): (Vec<_>, Vec<_>) = tokens.into_iter().unzip();
        (marked_line("VERDICT", words.join(between)), Just(verdicts.into_iter().max().unwrap()))
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn prose_gives_no_verdict_and_is_all_feedback(prose in prose(), scale in select(vec![SAFETY, REVIEW])) {
        let marks = read(scale, &prose);
        prop_assert_eq!((marks.verdict, marks.target_files, &*marks.feedback), (None, None, prose.trim()));
    }

    #[test]
    fn the_gravest_token_of_the_final_verdict_line_decides_and_no_such_line_is_feedback(
        (first, _) in verdict_line(), (last, verdict) in verdict_line(), before in prose(), after in prose(),
    ) {
        let marks = read(SAFETY, &format!("{first}{before}{last}{after}"));
        prop_assert_eq!(marks.verdict, Some(verdict));
        let rest = before + &after;
        prop_assert_eq!(&*marks.feedback, rest.trim());
    }

    #[test]
    fn a_final_line_with_no_whole_token_or_a_denied_one_never_passes(
        line in select(vec!["", "PASSABLE", "bypass", "GREEN", "not PASS", "I can't pass it", "PASS2"])
            .prop_flat_map(|rest| marked_line("VERDICT", rest.to_owned())),
    ) {
        prop_assert_eq!(read(REVIEW, &format!("VERDICT: PASS\n{line}")).verdict, None);
    }

    #[test]
    fn a_passing_word_in_a_sentence_that_rejects_never_passes(
        line in select(vec![
            "FAIL (the tests pass, but it loses data)", "FAIL (the tests PASS)", "not a PASS", "PASS is not warranted",
            "PASS isn't earned", "no PASS", "needs work before the tests pass", "~~PASS~~ FAIL",
            "PASS only if the injection is fixed",
        ]).prop_flat_map(|rest| marked_line("VERDICT", rest.to_owned())),
    ) {
        prop_assert_eq!(read(REVIEW, &line).verdict, None);
        prop_assert_eq!(read(SAFETY, &line.replace("PASS", "GREEN").replace("pass", "yellow")).verdict, None);
    }

    #[test]
    fn a_pass_with_a_remark_passes(
        line in select(vec!["pass", "PASS (no issues found)", "Pass, though not perfect", "overall PASS", "No faults: PASS"])
            .prop_flat_map(|rest| marked_line("VERDICT", rest.to_owned())),
    ) {
        prop_assert_eq!(read(REVIEW, &line).verdict, Some(Verdict::Pass));
    }

    #[test]
    fn a_verdict_in_a_code_block_counts_but_never_softens_the_reviewers_own(
        (own, verdict) in verdict_line(), (last, last_verdict) in verdict_line(), (word, quoted) in select(TOKENS.to_vec()),
        block in select(vec!["```\n{}\n```\n", "~~~ text\r\n{}\r\n~~~\r\n", "````md\n```\n{}\n````\n", "\n    {}\n", "\t{}\n", "- `{}`\n"]),
    ) {
        let block = block.replace("{}", &format!("VERDICT: {word}"));
        prop_assert_eq!(read(SAFETY, &block).verdict, Some(quoted));
        prop_assert_eq!(read(SAFETY, &format!("{own}It adds:\n{block}")).verdict, Some(verdict.max(quoted)));
        prop_assert_eq!(read(SAFETY, &format!("{own}{block}```inline```\n{last}")).verdict, Some(last_verdict));
    }

    #[test]
    fn a_rejection_in_another_layout_keeps_an_earlier_pass_from_counting_but_not_a_later_one(
        stray in select(vec![
            "**Final Verdict: RED**", "VERDICT：REVISE", "❌ VERDICT: REVISE", "## Verdict\n\nRED", "VERDICT - REVISE",
            "| VERDICT: | REVISE |", r#"{"verdict": "revise"}"#, "I found a bug. VERDICT: REVISE",
        ]),
        mild in select(vec!["VERDICT: GREEN", "VERDICT: YELLOW", "Style: 🟡"]), prose in prose(),
    ) {
        prop_assert_eq!(read(SAFETY, &format!("{mild}\n{prose}{stray}")).verdict, None);
        prop_assert_eq!(read(SAFETY, &format!("{stray}\nVERDICT: GREEN\n > {}", stray.replace('\n', " "))).verdict, Some(Verdict::Pass));
    }

    #[test]
    fn a_reason_on_the_verdict_line_is_feedback(line in marked_line("VERDICT", "REVISE - the query is unsafe".into())) {
        let marks = read(REVIEW, &line);
        prop_assert_eq!((marks.verdict, &*marks.feedback), (Some(Verdict::RequestChanges), "REVISE - the query is unsafe"));
    }

    #[test]
    fn an_echoed_legend_changes_nothing(
        (line, verdict) in verdict_line(), legend in marked_line("VERDICT", format!("<{}>", Scale::Safety.legend())),
    ) {
        prop_assert_eq!(read(SAFETY, &legend).verdict, None);
        prop_assert_eq!(read(SAFETY, &format!("{line}{legend}")).verdict, Some(verdict));
    }

    #[test]
    fn an_emoji_counts_only_for_safety_and_only_with_no_verdict_line(prose in prose(), (line, verdict) in verdict_line()) {
        prop_assert_eq!(read(SAFETY, &format!("{prose}so 🟡\n")).verdict, Some(Verdict::Advisory));
        let both = format!("so 🔴\n{prose}and 🟡\n");
        prop_assert_eq!((read(SAFETY, &both).verdict, read(REVIEW, &both).verdict), (Some(Verdict::Blocking), None));
        prop_assert_eq!(read(SAFETY, &format!("{line}{both}")).verdict, Some(verdict));
    }

    #[test]
    fn a_commands_output_has_no_verdict(output in jumble(FRAGMENTS)) {
        prop_assert_eq!(read_in_pieces(None, &output, usize::MAX).verdict, None);
    }

    #[test]
    fn any_bytes_read_the_same_however_they_are_cut_into_pieces(output in jumble(FRAGMENTS), size in 1..9usize) {
        let marks = read_in_pieces(SAFETY, &output, usize::MAX);
        prop_assert!(!marks.feedback.contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
        prop_assert_eq!(read_in_pieces(SAFETY, &output, size), marks);
    }
}
