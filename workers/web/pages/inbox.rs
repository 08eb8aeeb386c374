//! The first page: open cards, oldest first, then the other runs.

use askama::Template;
use axum::extract::State as Shared;
use reconvene::run::{CardReason, RefusalKind};
use reconvene::store::{InboxEntry, InboxSection, RunFilter, Token};
use reconvene::support::text::Text;
use serde::Deserialize;

use super::render::{Page, render};
use super::words::{self, Badge};
use crate::web::auth::Caller;
use crate::web::error::Answer;
use crate::web::extract::Params;
use crate::web::state::{State, Web};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Query {
    /// Words of the goal or the repository, the start of an id, and labels as `KEY=VALUE`.
    q: Text,
    show: Option<InboxSection>,
    skip: u32,
}

#[derive(Template)]
#[template(path = "inbox.html")]
struct Inbox {
    caller: Token,
    query: Query,
    sections: Vec<Section>,
}

struct Section {
    kind: InboxSection,
    title: &'static str,
    total: i64,
    entries: Vec<(InboxEntry, Badge)>,
    /// The `skip` of the next page.
    more: Option<i64>,
}

impl Inbox {
    fn is_empty(&self) -> bool {
        self.sections.iter().all(|section| section.total == 0)
    }

    fn open_cards(&self) -> i64 {
        self.sections[0].total
    }

    fn shows(&self, section: &Section) -> bool {
        self.query.show.map_or(section.total > 0 || section.kind == InboxSection::Waiting, |kind| kind == section.kind)
    }
}

/// Only a card that would look clean is worth reading its whole run for.
async fn mark(web: &Web, entry: &InboxEntry) -> Answer<Badge> {
    let Some(card) = entry.state.card() else { return Ok(words::status(&entry.state)) };
    let look = async { Ok(web.store().read(entry.id, words::has_risks).await?.unwrap_or_default()) };
    let has_risks = card.reason == CardReason::GatesPassed && web.has_risks.get(entry.run_version, look).await?;
    Ok(words::card(card.reason, has_risks))
}

/// As one would type it into the search field.
fn label_search((key, value): &(&Text, &Text)) -> String {
    shlex::try_quote(&format!("{key}={value}")).map(String::from).unwrap_or_default()
}

pub async fn show(Shared(web): State, Caller(caller): Caller, Params(query): Params<Query>) -> Page {
    let mut filter = RunFilter::default();
    let terms = shlex::split(&query.q).filter(|_| query.q.contains('='));
    let terms = terms.unwrap_or_else(|| query.q.split_whitespace().map(str::to_owned).collect());
    if terms.len() > 20 {
        return Err(RefusalKind::TooLarge.because("a search takes at most 20 words").into());
    }
    for term in terms {
        match term.split_once('=') {
            Some((key, value)) => drop(filter.labels.insert(key.into(), value.into())),
            None => filter.words.push(term.into()),
        }
    }

    let (mut sections, skip) = (Vec::new(), i64::from(query.skip));
    for (kind, title, usual) in [
        (InboxSection::Waiting, "Awaiting review", 50),
        (InboxSection::Running, "Running", 25),
        (InboxSection::Ended, "Ended", 15),
    ] {
        let limit = query.show.map_or(usual, |shown| if shown == kind { 100 } else { 0 });
        let ((total, found), mut entries) = (web.store().list_inbox(kind, &filter, skip, limit).await?, Vec::new());
        for entry in found {
            let mark = mark(&web, &entry).await?;
            entries.push((entry, mark));
        }
        let more = (skip + limit < total).then_some(skip + limit);
        sections.push(Section { kind, title, total, entries, more });
    }
    render(&Inbox { caller, query, sections })
}
