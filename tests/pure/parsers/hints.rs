//! The file hint, from a gate's output to the changed paths that it means.

use std::collections::BTreeSet;

use reconvene::run::{RepoPath, match_hints};

use super::*;

const CHANGED: [&str; 8] = [
    "lib.rs",
    "src/lib.rs",
    "src/deep/lib.rs",
    "pkg/__init__.py",
    "docs/read me.md",
    "web/[id].tsx",
    "données/é.txt",
    ".github/ci.yml",
];
const FRAGMENTS: &[&str] = &[
    "\nTARGET_FILES:",
    "\n- ",
    "\n",
    "src",
    "lib.rs",
    "/",
    "\\",
    ".",
    "*",
    "**",
    "?",
    "[",
    "]",
    "{",
    "}",
    "(",
    ")",
    "`",
    "\"",
    "“",
    ",",
    ";",
    ":",
    ":12",
    " ",
    " - ",
    "é",
    "_",
];

fn meant(output: &str) -> BTreeSet<String> {
    let changed = CHANGED.map(|path| RepoPath::from_bytes(path.as_bytes()));
    let hints = read(None, output).target_files.unwrap_or_default();
    match_hints(&hints, &changed).into_iter().map(ToString::to_string).collect()
}

/// A changed path, and one way to write it.
fn written() -> impl Strategy<Value = (String, String)> {
    let start = select(vec!["", "./", "/workspace/", "/home/ci/checkout/"]);
    let position = select(vec!["", ":12", ":12:5", "#L3-L9", "::Suite::test_x"]);
    let wrapper = select(vec!["{}", "`{}`", "\"{}\"", "'{}'", "**{}**", "`{}` (the loop)"]);
    (select(CHANGED.to_vec()), start, position, wrapper, any::<bool>()).prop_map(
        |(path, start, position, wrapper, is_windows)| {
            let shown = format!("{start}{path}{position}");
            (path.to_owned(), wrapper.replace("{}", &if is_windows { shown.replace('/', "\\") } else { shown }))
        },
    )
}

/// A hint in any layout, and the paths that it means.
fn hint() -> impl Strategy<Value = (String, BTreeSet<String>)> {
    let layout = select(vec![", ", ";", "，", "- ", "  * ", "1. "]);
    (prop::collection::vec(written(), 1..4), layout).prop_flat_map(|(items, layout)| {
        let (paths, items): (BTreeSet<_>, Vec<_>) = items.into_iter().unzip();
        let (inline, below) = match layout {
            ", " | ";" | "，" => (items.join(layout), String::new()),
            bullet => (String::new(), items.iter().map(|item| format!("{bullet}{item}\n")).collect()),
        };
        (marked_line("TARGET_FILES", inline).prop_map(move |line| line + &below), Just(paths))
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2_000, ..seeded() })]

    #[test]
    fn a_hint_means_exactly_its_paths_however_it_is_written_and_is_no_feedback(
        (hint, paths) in hint(), before in prose(), after in prose(),
    ) {
        let (output, rest) = (format!("{before}{hint}{after}"), before + &after);
        prop_assert_eq!(meant(&output), paths);
        prop_assert_eq!(read(None, &output).feedback.to_string(), rest.trim());
    }

    #[test]
    fn two_hints_add_up((first, some) in hint(), (second, more) in hint()) {
        prop_assert_eq!(meant(&format!("{first}And also:\n{second}")), &some | &more);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_bytes_give_hints_that_can_be_stored_and_matched(output in jumble(FRAGMENTS)) {
        let output = format!("TARGET_FILES:{}", String::from_utf8_lossy(&output));
        let hints = read(None, &output).target_files.expect("the line was not found");
        prop_assert!(hints.iter().all(|hint| !hint.is_empty() && !hint.contains('\0')));
        prop_assert!(meant(&output).is_empty() || !hints.is_empty());
    }
}

#[test]
fn a_folder_a_glob_and_trailing_components_match_and_an_exact_path_wins() {
    let cases = [
        ("src/", "src/deep/lib.rs, src/lib.rs"),
        ("src/*.rs", "src/lib.rs"),
        ("**/*.{py,yml}", ".github/ci.yml, pkg/__init__.py"),
        ("deep/lib.rs", "src/deep/lib.rs"),
        ("lib.rs", "lib.rs"),
        ("ib.rs, none", ""),
    ];
    for (hint, paths) in cases {
        assert_eq!(Vec::from_iter(meant(&format!("TARGET_FILES: {hint}"))).join(", "), paths, "{hint}");
    }
}

#[test]
fn a_list_goes_on_past_a_blank_line_or_a_comma_and_its_reasons_are_feedback() {
    let cases = [
        ("TARGET_FILES:\n- lib.rs\n\n- src/lib.rs\n\nSee deep/lib.rs", "See deep/lib.rs"),
        ("TARGET_FILES:\n- lib.rs\n- src/lib.rs\n\n- Quote every field as well.", "Quote every field as well."),
        ("TARGET_FILES: lib.rs,\nsrc/lib.rs\ndeep/lib.rs", "src/lib.rs\ndeep/lib.rs"),
        ("TARGET_FILES:\n- `lib.rs` — the query is unsafe\n- src/lib.rs", "`lib.rs` — the query is unsafe"),
    ];
    for (output, feedback) in cases {
        assert_eq!(Vec::from_iter(meant(output)), ["lib.rs", "src/lib.rs"], "{output}");
        assert_eq!(&*read(None, output).feedback, feedback);
    }
}
