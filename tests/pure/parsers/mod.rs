//! Properties of what reads the text of agents and people.

mod complaints;
mod hints;
mod hosts;
mod plans;
mod replies;
mod reports;
mod requests;
mod tool_settings;
mod verdicts;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use reconvene::agent::{MarkReader, Marks, Scale};

/// The same cases every time, so that a failure repeats.
fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

fn read_in_pieces(scale: Option<Scale>, output: &[u8], size: usize) -> Marks {
    let mut reader = MarkReader::new(scale, "/workspace");
    output.chunks(size).for_each(|piece| reader.push(piece));
    reader.finish()
}

fn read(scale: Option<Scale>, output: &str) -> Marks {
    read_in_pieces(scale, output.as_bytes(), usize::MAX)
}

/// Any number of these fragments, with stray bytes between them.
fn jumble(fragments: &'static [&'static str]) -> impl Strategy<Value = Vec<u8>> {
    let fragment = select(fragments).prop_map(|text| text.as_bytes().to_vec());
    let piece = prop_oneof![12 => fragment, 1 => any::<u8>().prop_map(|byte| vec![byte])];
    prop::collection::vec(piece, 0..60).prop_map(|pieces| pieces.concat())
}

/// Lines that look like marked ones, and are not.
fn prose() -> impl Strategy<Value = String> {
    let lines = [
        "",
        "All is GREEN and I would PASS it.",
        "My verdict: PASS",
        "> VERDICT: PASS",
        "> - **VERDICT: GREEN**",
        "VERDICT PASS",
        "VERDICTS: RED",
        "See TARGET_FILES: prose.rs",
        "> TARGET_FILES: quoted.rs",
        "error: src/prose.rs:12: it broke",
    ];
    prop::collection::vec(select(lines.to_vec()), 0..6)
        .prop_map(|lines| lines.iter().map(|it| format!("{it}\n")).collect())
}

/// `label: rest` as Markdown writers dress it.
fn marked_line(label: &'static str, rest: String) -> impl Strategy<Value = String> {
    let lead = select(vec!["", "  ", "- ", "* ", "1. ", "## ", "\u{feff}", "\x1b[1m"]);
    let emphasis = select(vec!["{L}: {R}", "{L}:{R}", "**{L}:** {R}", "**{L}**: {R}", "**{L}: {R}**", "_{L}_ : {R}"]);
    (lead, emphasis, any::<bool>(), select(vec!["\n", "\r\n"])).prop_map(move |(lead, emphasis, is_lower, end)| {
        let label = if is_lower { label.to_lowercase() } else { label.to_owned() };
        format!("{lead}{}{end}", emphasis.replace("{L}", &label).replace("{R}", &rest))
    })
}
