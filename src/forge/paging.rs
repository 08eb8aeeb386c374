//! Lists that come a page at a time.

use serde::de::DeserializeOwned;
use url::Url;

use super::address::ForgeKind;
use super::client::Client;
use super::error::{ForgeError, Result};

/// The most that GitHub gives. Gitea gives what its operator allows.
const PAGE_SIZE: usize = 100;
pub(super) const MOST_PAGES: usize = 1000;

/// An answer that holds a part of a list.
pub(super) trait Page: DeserializeOwned {
    type Item;

    fn items(self) -> Vec<Self::Item>;
}

impl<T: DeserializeOwned> Page for Vec<T> {
    type Item = T;

    fn items(self) -> Self {
        self
    }
}

pub(super) struct Pages<'a> {
    client: &'a Client,
    kind: ForgeKind,
    first: Url,
    next: Option<Url>,
    pages_read: usize,
    items_read: usize,
}

impl<'a> Pages<'a> {
    pub fn new(client: &'a Client, kind: ForgeKind, mut first: Url) -> Self {
        let size = if kind == ForgeKind::GitHub { "per_page" } else { "limit" };
        first.query_pairs_mut().append_pair(size, &PAGE_SIZE.to_string());
        Self { client, kind, next: Some(numbered(&first, 1)), first, pages_read: 0, items_read: 0 }
    }

    pub async fn all<P: Page>(mut self) -> Result<Vec<P::Item>> {
        let mut all = Vec::new();
        while let Some(items) = self.next::<P>().await? {
            all.extend(items);
        }
        Ok(all)
    }

    pub async fn next<P: Page>(&mut self) -> Result<Option<Vec<P::Item>>> {
        let Some(url) = self.next.take() else { return Ok(None) };
        if self.pages_read == MOST_PAGES {
            return Err(too_long(self.first.path()));
        }
        let answer = self.client.fetch(&url).await?;
        let items = self.client.read::<P>(&answer)?.items();
        self.pages_read += 1;
        self.items_read += items.len();
        self.next = match self.kind {
            ForgeKind::GitHub => answer.header("link").and_then(next_link).and_then(|link| url.join(link).ok()),
            // Only some of Gitea's lists have links, and those name the host in its settings, which need not be ours.
            ForgeKind::Gitea | ForgeKind::Forgejo => {
                let total = answer.header("x-total-count").and_then(|count| count.parse::<usize>().ok());
                let has_more = !items.is_empty() && total.is_none_or(|total| self.items_read < total);
                has_more.then(|| numbered(&self.first, self.pages_read + 1))
            }
        };
        // A full last page keeps its ETag when a page is added after it, so a 304 would hide the new link.
        if self.next.is_none() && items.len() >= PAGE_SIZE {
            self.client.forget(&url);
        }
        Ok(Some(items))
    }
}

pub(super) fn too_long(list: &str) -> ForgeError {
    ForgeError::refused(format!("the forge's list of {list} goes on past {MOST_PAGES} pages"))
}

fn numbered(list: &Url, page: usize) -> Url {
    let mut url = list.clone();
    url.query_pairs_mut().append_pair("page", &page.to_string());
    url
}

fn next_link(header: &str) -> Option<&str> {
    let mut links = header.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, relation)| relation.contains(r#"rel="next""#)).map(|(link, _)| link)
}
