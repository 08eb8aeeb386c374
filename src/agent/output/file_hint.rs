//! Splitting a `TARGET_FILES` list into paths. Matching them against the work is the core's job.

const WRAPPERS: [(&str, &str); 12] = [
    ("**", "**"),
    ("__", "__"),
    ("*", "*"),
    ("_", "_"),
    ("`", "`"),
    ("\"", "\""),
    ("'", "'"),
    ("“", "”"),
    ("‘", "’"),
    ("<", ">"),
    ("(", ")"),
    ("[", "]"),
];

/// Where an explanation starts after a path.
const ASIDES: [&str; 5] = [" - ", " — ", " – ", " (", ": "];

pub(crate) fn split(list: &str) -> Vec<&str> {
    let list = list.trim();
    let list = list.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(list);
    let mut items = Vec::new();
    let (mut start, mut closer) = (0, None);
    for (at, c) in list.char_indices().chain([(list.len(), ',')]) {
        match (c, closer) {
            (_, Some(awaited)) if at < list.len() => closer = (c != awaited).then_some(awaited),
            ('`' | '"', _) => closer = Some(c),
            ('{', _) => closer = Some('}'),
            ('(', _) => closer = Some(')'),
            (',' | ';' | '，' | '、', _) => {
                items.extend(paths_in(&list[start..at]));
                start = at + c.len_utf8();
            }
            _ => {}
        }
    }
    items
}

fn paths_in(item: &str) -> Vec<&str> {
    let aside = ASIDES.iter().filter_map(|aside| item.trim().find(aside)).min();
    let quoted_end =
        item.trim().strip_prefix(['`', '"']).and_then(|rest| rest.find(['`', '"'])).map_or(0, |end| end + 2);
    let item = &item.trim()[..aside.map_or(item.trim().len(), |aside| aside.max(quoted_end))];
    let paths = if item.matches('`').count() >= 2 {
        item.split('`').skip(1).step_by(2).collect()
    } else {
        vec![unwrapped(item)]
    };
    let is_path = |path: &&str| !["", "none", "n/a", "-"].iter().any(|nothing| path.eq_ignore_ascii_case(nothing));
    paths.into_iter().filter(is_path).collect()
}

/// Only pairs are taken off, so `*.rs` and `__init__.py` stay whole.
fn unwrapped(item: &str) -> &str {
    let mut item = item.strip_prefix("and ").unwrap_or(item);
    if let Some((text, _)) =
        item.strip_prefix('[').filter(|_| item.ends_with(')')).and_then(|link| link.split_once("]("))
    {
        item = text;
    }
    loop {
        item = item.trim().trim_end_matches(['.', ':']);
        match WRAPPERS.iter().find_map(|(open, close)| item.strip_prefix(open)?.strip_suffix(close)) {
            Some(inner) => item = inner,
            None => return item,
        }
    }
}
