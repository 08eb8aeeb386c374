//! Steps of different runs that are ready at the same time share one statement, and so one flush to disk.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use tokio::sync::oneshot;

use super::Store;
use super::changes::{Changes, Locked, write_if_unchanged};

#[derive(Default)]
pub(super) struct Group {
    waiting: Mutex<Vec<(Arc<Changes>, oneshot::Sender<()>)>>,
    /// Whoever holds it writes all that has gathered. Nobody waits for more to gather.
    pen: tokio::sync::Mutex<()>,
}

impl Store {
    /// False if a rival came first or holds the run, or if the group failed, which may be another step's fault.
    pub(super) async fn write_in_group(&self, changes: &Arc<Changes>) -> bool {
        let (tell, mut is_written) = oneshot::channel();
        let waiting = || self.group.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        waiting().push((Arc::clone(changes), tell));
        let _pen = tokio::select! {
            biased;
            written = &mut is_written => return written.is_ok(),
            pen = self.group.pen.lock() => pen,
        };
        let gathered = std::mem::take(&mut *waiting());
        if let Err(error) = self.write_gathered(gathered).await {
            tracing::debug!("each of a group's steps will be tried alone: {error:#}");
        }
        is_written.await.is_ok()
    }

    async fn write_gathered(&self, mut gathered: Vec<(Arc<Changes>, oneshot::Sender<()>)>) -> Result<()> {
        // A writer that gave up has let go of its run, which could then be here twice.
        gathered.retain(|(_, tell)| !tell.is_closed());
        let steps: Vec<_> = gathered.iter().map(|(changes, _)| &**changes).collect();
        if !steps.is_empty() {
            let won = write_if_unchanged(&mut *self.connection().await?, &steps, Locked::Skip).await?;
            for (_, tell) in gathered.into_iter().filter(|(changes, _)| won.contains(&changes.run)) {
                let _ = tell.send(());
            }
        }
        Ok(())
    }
}
