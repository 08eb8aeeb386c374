//! Following a run's events, through restarts of the server.

use anyhow::Result;
use reqwest::{Response, StatusCode};

use super::api::Api;
use crate::cli::render::output;
use crate::run::view::RunView;
use crate::run::{Event, EventKind, Refusal, RefusalKind, RunId, RunStatus};
use crate::support::retry::Delays;
use crate::wire::EventQuery;

pub struct Follower<'a> {
    api: &'a Api,
    run: RunId,
    after: u64,
    stream: Option<Response>,
    unread: Vec<u8>,
}

impl<'a> Follower<'a> {
    pub fn new(api: &'a Api, run: RunId, after: u64) -> Self {
        Self { api, run, after, stream: None, unread: Vec::new() }
    }

    /// None once the run has ended and all of its events have been read.
    pub async fn next(&mut self) -> Result<Option<Event>> {
        let (mut delays, mut has_complained, mut searched) = (Delays::for_server(), false, 0);
        loop {
            while let Some(end) = memchr::memchr(b'\n', &self.unread[searched..]) {
                let line: Vec<u8> = self.unread.drain(..=searched + end).collect();
                searched = 0;
                if let Some(data) = line.strip_prefix(b"data:") {
                    let event: Event = serde_json::from_slice(data)?;
                    self.after = event.sequence;
                    return Ok(Some(event));
                }
            }
            searched = self.unread.len();
            if let Some(stream) = &mut self.stream {
                match stream.chunk().await {
                    Ok(Some(bytes)) => self.unread.extend(bytes),
                    Ok(None) | Err(_) => (self.stream, self.unread, searched) = (None, Vec::new(), 0),
                }
                continue;
            }
            let query = EventQuery { after: Some(self.after), ..EventQuery::default() };
            match self.api.open(&format!("runs/{}/stream", self.run), &query).await {
                Ok(response) if response.status() == StatusCode::NO_CONTENT => return Ok(None),
                Ok(response) => self.stream = Some(response),
                Err(error)
                    if error.downcast_ref::<Refusal>().is_some_and(|it| it.error != RefusalKind::Unavailable) =>
                {
                    return Err(error);
                }
                Err(error) => {
                    if !std::mem::replace(&mut has_complained, true) {
                        output::note(format!("Trying again: {error:#}"));
                    }
                    delays.wait().await;
                }
            }
        }
    }

    /// Returns the run once it is at a card, is in a pull request or has ended. `see` gets each event on the way.
    pub async fn until_at_rest(mut self, mut see: impl FnMut(&Event) -> Result<()>) -> Result<RunView> {
        while let Some(event) = self.next().await? {
            see(&event)?;
            if matches!(event.kind, EventKind::ReviewRequested { .. } | EventKind::InPullRequest { .. })
                || event.kind.ends_the_run()
            {
                let view = self.api.view(self.run).await?;
                if view.summary.status != RunStatus::InProgress {
                    return Ok(view);
                }
            }
        }
        self.api.view(self.run).await
    }
}
