//! A worker's background tasks. One that ends or panics is started again, and counts as down meanwhile.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::FutureExt;
use tokio::task::AbortHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::retry::Delays;

/// A task that was started again is believed to be well once it has lived this long.
const PROBATION: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Tasks {
    states: Arc<Mutex<BTreeMap<String, TaskState>>>,
    /// Once it is cancelled, a task that returns has finished.
    draining: CancellationToken,
    finite: TaskTracker,
}

struct TaskState {
    current: AbortHandle,
    is_down: bool,
}

impl Tasks {
    pub fn new(draining: CancellationToken) -> Self {
        Self { states: Arc::default(), draining, finite: TaskTracker::new() }
    }

    fn states(&self) -> MutexGuard<'_, BTreeMap<String, TaskState>> {
        self.states.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps a task running for as long as the process lives. `start` is given its own copy of `shared` each time.
    pub fn keep<S, F>(&self, name: &str, shared: &Arc<S>, start: impl Fn(Arc<S>) -> F + Send + 'static)
    where
        S: Send + Sync + 'static,
        F: Future<Output: Send> + Send + 'static,
    {
        let shared = Arc::clone(shared);
        tokio::spawn(self.clone().supervise(name.to_owned(), move || start(Arc::clone(&shared))));
    }

    /// The same, for one that returns when the worker drains. [`Self::drained`] waits for it.
    pub fn keep_until_drained<S, F>(&self, name: &str, shared: &Arc<S>, start: impl Fn(Arc<S>) -> F + Send + 'static)
    where
        S: Send + Sync + 'static,
        F: Future<Output: Send> + Send + 'static,
    {
        let shared = Arc::clone(shared);
        self.finite.spawn(self.clone().supervise(name.to_owned(), move || start(Arc::clone(&shared))));
    }

    pub async fn drained(&self) {
        self.finite.close();
        self.finite.wait().await;
    }

    async fn supervise<F: Future<Output: Send> + Send + 'static>(self, name: String, start: impl Fn() -> F) {
        let restarts = metrics::counter!("reconvene_task_restarts_total", "task" => name.clone());
        restarts.increment(0);
        let mark = |is_down| self.states().get_mut(&name).map(|state| state.is_down = is_down);
        let (mut delays, mut is_down) = (Delays::for_server(), false);
        loop {
            let mut task = tokio::spawn(start());
            self.states().insert(name.clone(), TaskState { current: task.abort_handle(), is_down });
            let ended = match tokio::time::timeout(PROBATION, &mut task).await {
                Ok(ended) => ended,
                Err(_) => {
                    mark(false);
                    delays.reset();
                    task.await
                }
            };
            match ended {
                Ok(_) if self.draining.is_cancelled() => return,
                Ok(_) => tracing::error!(task = name, "a background task has ended, and is started again"),
                Err(error) => tracing::error!(task = name, "a background task is started again: {error}"),
            }
            is_down = true;
            mark(true);
            restarts.increment(1);
            delays.wait().await;
        }
    }

    /// The names of those that have ended, and are not yet well again.
    pub fn down(&self) -> Vec<String> {
        self.states().iter().filter(|(_, state)| state.is_down).map(|(name, _)| name.clone()).collect()
    }

    /// Ends every task where it stands, as a panic would.
    pub fn abort_all(&self) {
        self.states().values().for_each(|state| state.current.abort());
    }
}

/// A panic in `work` becomes its error, so that one message or run cannot end the task that serves the rest.
pub async fn guarded<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(anyhow!("the worker panicked")))
}
