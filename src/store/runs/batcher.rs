//! Callers that come while one is writing, and whose work the next of them does all at once.

use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, anyhow};
use tokio::sync::oneshot;

pub(crate) struct Batcher<In, Out, State> {
    waiting: Mutex<Vec<(In, oneshot::Sender<Result<Out>>)>>,
    /// Whoever holds it serves all that are waiting. Nobody waits for more to come.
    pub state: tokio::sync::Mutex<State>,
}

impl<In, Out, State: Default> Default for Batcher<In, Out, State> {
    fn default() -> Self {
        Self { waiting: Mutex::default(), state: Default::default() }
    }
}

impl<In, Out, State> Batcher<In, Out, State> {
    /// Has `input` served, by this caller's `serve` or by another's. `serve` gives an output for each input, in order.
    pub async fn join(
        &self,
        input: In,
        serve: impl AsyncFnOnce(&mut State, Vec<In>) -> Result<Vec<Out>>,
    ) -> Result<Out> {
        const ABANDONED: &str = "the caller that was serving the batch has gone";
        let (sender, mut output) = oneshot::channel();
        let waiting = || self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        waiting().push((input, sender));
        let mut state = tokio::select! {
            biased;
            output = &mut output => return output.context(ABANDONED)?,
            state = self.state.lock() => state,
        };
        // A caller that has given up may have come again.
        let batch = std::mem::take(&mut *waiting()).into_iter().filter(|(_, sender)| !sender.is_closed());
        let (inputs, senders): (Vec<_>, Vec<_>) = batch.unzip();
        if !inputs.is_empty() {
            match serve(&mut state, inputs).await {
                Ok(outputs) => senders.into_iter().zip(outputs).for_each(|(to, output)| drop(to.send(Ok(output)))),
                Err(error) => senders.into_iter().for_each(|to| drop(to.send(Err(anyhow!("{error:#}"))))),
            }
        }
        drop(state);
        output.await.context(ABANDONED)?
    }
}
