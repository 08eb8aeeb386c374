//! Syntax colours, as a few classes that the style sheet colours for light and for dark.

use std::ops::Range;
use std::sync::LazyLock;

use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

/// A longer line is minified or data, and some grammars take seconds over one.
const LONGEST_LINE: usize = 400;

static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

/// The first that fits the innermost scope wins.
static CLASSES: LazyLock<Vec<(Scope, &str)>> = LazyLock::new(|| {
    let classes = [
        ("", "keyword.operator.assignment keyword.operator.arithmetic"),
        ("comment", "comment markup.quote"),
        ("string", "string markup.raw"),
        ("constant", "constant support.constant entity.other.attribute-name variable.language"),
        ("keyword", "keyword storage markup.heading"),
        ("function", "entity.name.function support.function support.macro variable.function"),
        ("type", "entity support.type support.class"),
    ];
    let scopes =
        |(class, names): (_, &'static str)| names.split(' ').flat_map(Scope::new).map(move |scope| (scope, class));
    classes.into_iter().flat_map(scopes).collect()
});

/// Reads a file's lines in order.
#[derive(Clone)]
pub struct Colourist {
    state: Option<(ParseState, ScopeStack)>,
}

impl Colourist {
    pub fn for_file(path: &str) -> Self {
        let name = path.rsplit('/').next().unwrap_or(path);
        let grammar = [name, name.rsplit('.').next().unwrap_or(name)].map(|end| GRAMMARS.find_syntax_by_extension(end));
        Self {
            state: grammar.into_iter().flatten().next().map(|grammar| (ParseState::new(grammar), ScopeStack::new())),
        }
    }

    /// Ranges that cover the line, each with its class.
    pub fn colour(&mut self, line: &str) -> Vec<(Range<usize>, &'static str)> {
        self.parse(line).unwrap_or_else(|| vec![(0..line.len(), "")])
    }

    fn parse(&mut self, line: &str) -> Option<Vec<(Range<usize>, &'static str)>> {
        let (parser, stack) = self.state.as_mut().filter(|_| line.len() <= LONGEST_LINE)?;
        let (ended, mut ranges) = (format!("{line}\n"), Vec::<(Range<usize>, _)>::new());
        let operations = parser.parse_line(&ended, &GRAMMARS).ok()?;
        for (range, operation) in ScopeRangeIterator::new(&operations, &ended) {
            stack.apply(operation).ok()?;
            let class_of = |&scope| CLASSES.iter().find(|(prefix, _)| prefix.is_prefix_of(scope));
            let class = stack.as_slice().iter().rev().find_map(class_of).map_or("", |&(_, class)| class);
            let end = range.end.min(line.len());
            match ranges.last_mut() {
                _ if range.start >= end => {}
                Some((last, same)) if *same == class => last.end = end,
                _ => ranges.push((range.start..end, class)),
            }
        }
        Some(ranges)
    }
}
