//! Callers that come while one is writing, and whose work the next of them does all at once.

use std::sync::{Mutex, PoisonError};

use tokio::sync::oneshot;

pub(crate) struct Gathering<Ask, Told, State> {
    waiting: Mutex<Vec<(Ask, oneshot::Sender<Told>)>>,
    /// Whoever holds it serves all that have gathered. Nobody waits for more to gather.
    pub state: tokio::sync::Mutex<State>,
}

impl<Ask, Told, State: Default> Default for Gathering<Ask, Told, State> {
    fn default() -> Self {
        Self { waiting: Mutex::default(), state: Default::default() }
    }
}

impl<Ask, Told, State> Gathering<Ask, Told, State> {
    /// Has `ask` served, by this caller's `serve` or by another's. None if it was passed over.
    pub async fn join(
        &self,
        ask: Ask,
        serve: impl AsyncFnOnce(&mut State, Vec<(Ask, oneshot::Sender<Told>)>),
    ) -> Option<Told> {
        let (tell, mut told) = oneshot::channel();
        let waiting = || self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        waiting().push((ask, tell));
        let mut state = tokio::select! {
            biased;
            told = &mut told => return told.ok(),
            state = self.state.lock() => state,
        };
        let mut gathered = std::mem::take(&mut *waiting());
        // A caller that has given up may have come again.
        gathered.retain(|(_, tell)| !tell.is_closed());
        if !gathered.is_empty() {
            serve(&mut state, gathered).await;
        }
        drop(state);
        told.await.ok()
    }
}
