//! Steps that are ready at the same time share one statement, and so one flush to disk.
//!
//! Those of one run become one commit, and the commits of different runs become one group.

use tokio::sync::oneshot::Sender;
use uuid::Uuid;

use super::batcher::Gathering;
use super::cache::Loaded;
use super::changes::Changes;
use super::commit::Commit;
use super::extras::Extra;
use super::statement::{Locked, write_if_unchanged};
use crate::run::{Answer, Input, RunId};
use crate::store::{Applied, Receipt, Store};

/// A larger commit would keep the others in its group waiting, so it makes a group of its own.
const GROUPED_BYTES: usize = 64 << 10;

pub(crate) type Group = Gathering<Changes, (), ()>;

pub(crate) type Step = (Input, Option<Receipt>);

impl Store {
    /// None unless the step was written. A refusal is not believed here, since the copy may be stale.
    pub(crate) async fn apply_together(&self, id: RunId, input: &Input, receipt: Option<&Receipt>) -> Option<Applied> {
        let serve = async |copy: &mut Option<Loaded>, steps: Vec<(Step, Sender<Applied>)>| {
            let Some(mut commit) = copy.take().map(Commit::on) else { return };
            let mut taken = Vec::new();
            for ((input, receipt), tell) in steps {
                if Extra::for_input(&commit.run, &input).is_none()
                    && (receipt.is_none() || commit.receipt.is_none())
                    && let Ok(applied) = commit.step(&input, receipt.as_ref())
                    && applied.answer != Answer::Ignored
                {
                    taken.push((applied, tell));
                }
            }
            if taken.is_empty() || !self.write_in_group(&commit).await {
                *copy = Some(commit.undone());
                return;
            }
            *copy = commit.saved(taken.iter_mut().map(|(applied, _)| applied)).if_open();
            taken.into_iter().for_each(|(applied, tell)| drop(tell.send(applied)));
        };
        self.runs.slot(id).join((input.clone(), receipt.cloned()), serve).await
    }

    /// False if the commit's conditions did not hold, if a rival holds the run, or if the group failed, which may be
    /// another commit's fault.
    pub(crate) async fn write_in_group(&self, commit: &Commit) -> bool {
        let serve = async |(): &mut (), gathered: Vec<(Changes, Sender<()>)>| {
            let won = self.write_at_once(&gathered.iter().map(|(changes, _)| changes).collect::<Vec<_>>()).await;
            let written = gathered.into_iter().filter(|(changes, _)| won.contains(&changes.run));
            written.for_each(|(_, tell)| tell.send(()).unwrap_or_default());
        };
        let changes = Changes::new(commit);
        if changes.bytes() > GROUPED_BYTES {
            return !self.write_at_once(&[&changes]).await.is_empty();
        }
        self.group.join(changes, serve).await.is_some()
    }

    /// The runs that are known to have been written.
    async fn write_at_once(&self, commits: &[&Changes]) -> Vec<Uuid> {
        let won = async { write_if_unchanged(&mut *self.connection().await?, commits, Locked::Skip).await }.await;
        won.inspect_err(|error| tracing::debug!("each of a group's steps will be tried alone: {error:#}"))
            .unwrap_or_default()
    }
}
