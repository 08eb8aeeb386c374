//! The verdict and hint parsers on hostile text: 100 MB against 10 MB. `docs/simulation.md` has the method.

use std::hint::black_box;
use std::time::Instant;

use reconvene::agent::{MarkReader, Scale};
use reconvene::run::{RepoPath, Verdict, match_hints};
use serde_json::{Map, json};

const PIECE: usize = 64 << 10;

/// Each is repeated to the full size. Long lines stay just under the length at which the reader gives a line up.
fn hostile_texts() -> Vec<(&'static str, Vec<u8>)> {
    let long =
        |start: &str, part: &str, end: &str| format!("{start}{}{end}\n", part.repeat(60_000 / part.len())).into_bytes();
    vec![
        ("no_line_break", b"VERDICT: PASS ".to_vec()),
        ("only_line_breaks", b"\n".to_vec()),
        ("short_lines_with_colons", b":\n".to_vec()),
        ("verdict_lines", b"- **Verdict:** not GREEN, RED\n".to_vec()),
        ("bullets_with_no_label", long("", "- # 1. ", ":")),
        ("tokens_on_one_line", long("VERDICT:", " GREEN|", "")),
        ("repeated_hints", long("TARGET_FILES:", "a.rs,", "")),
        ("endless_bullet_list", format!("TARGET_FILES:\n{}", "- `a.rs`\n".repeat(10_000)).into_bytes()),
        ("nested_wrappers", long(&format!("TARGET_FILES: {}a", "<".repeat(4_000)), "...>", "")),
        ("unclosed_quotes", long("TARGET_FILES:", "({\"` - ", "")),
        ("colour_codes", long(":", "\x1b[1;31", "")),
        ("invalid_utf8_and_split_emoji", b"\xf0\x9f\x94:\xff\0\n".to_vec()),
    ]
}

/// Seconds to read the text and then a real verdict, and to match the hints.
fn time(text: &[u8], changed: &[RepoPath]) -> f64 {
    let (mut reader, started) = (MarkReader::new(Some(Scale::Safety), "/workspace"), Instant::now());
    text.chunks(PIECE).chain([&b"\nVERDICT: REVISE\n"[..]]).for_each(|piece| reader.push(piece));
    let marks = reader.finish();
    assert_eq!(marks.verdict, Some(Verdict::RequestChanges));
    black_box(match_hints(&marks.target_files.unwrap_or_default(), changed));
    started.elapsed().as_secs_f64()
}

fn main() {
    let changed: Vec<_> = (0..1_000).map(|n| RepoPath::from_bytes(format!("src/{n}/a.rs").as_bytes())).collect();
    let measure = |(name, unit): (&str, Vec<u8>)| {
        let text: Vec<_> = unit.iter().copied().cycle().take(100_000_000).collect();
        // The mean of ten tenths takes as long to measure as the whole, so other load falls on both alike.
        let tenth = || text.chunks(text.len() / 10).map(|part| time(part, &changed)).sum::<f64>() / 10.0;
        let samples = [(); 3].map(|()| [tenth(), time(&text, &changed)]);
        let [small, large] = [0, 1].map(|size| samples.iter().map(|sample| sample[size]).fold(f64::MAX, f64::min));
        (name.to_owned(), json!({ "seconds_10_mb": small, "seconds_100_mb": large, "ratio": large / small }))
    };
    println!("{:#}", json!(Map::from_iter(hostile_texts().into_iter().map(measure))));
}
