//! The one writer: call the core on a run, and commit only if nobody else has meanwhile.

use anyhow::Result;
use diesel_async::{AsyncConnection, AsyncPgConnection};

use super::cache::Loaded;
use super::commit::Commit;
use super::step::{Applied, Attachments, NotApplied, StepResult};
use super::{guard, load, save, unreadable};
use crate::run::{Input, Refusal, RefusalKind, Run, RunId};
use crate::store::connection::pool::Timeout;
use crate::store::handle::Store;
use crate::store::queue::{holds, requests};

/// Why a transaction was rolled back.
enum Abort {
    /// A rival has written the run, or answered the request.
    Overtaken,
    UnknownRun,
    Failed(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Abort {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl Store {
    /// Stores and starts a run that `Run::new` made. If its id is taken, the answer is `Ignored`.
    pub async fn create(&self, run: Run, attachments: &Attachments) -> Result<Result<Applied, NotApplied>> {
        let (id, repo) = (run.id, run.repo.id());
        let slot = self.runs.slot(id);
        let mut copy = slot.state.lock().await;
        let mut new = Some(Loaded { run, version: 0 });
        let result = self.commit(id, &mut new, &[Input::Start], attachments).await?.remove(0);
        if new.as_ref().is_some_and(|stored| stored.run.repo.id() != repo) {
            let message = format!("run_id: {id} is taken by a run on another repository; give a new one");
            return Ok(Err(NotApplied::Refused(RefusalKind::Invalid.because(message))));
        }
        *copy = new.filter(|stored| stored.version > 0).and_then(Loaded::if_worth_keeping);
        Ok(result)
    }

    /// Steps with no attachments that are ready together share one commit, and so one flush to disk.
    pub async fn apply(
        &self,
        id: RunId,
        input: &Input,
        attachments: &Attachments,
    ) -> Result<Result<Applied, NotApplied>> {
        let slot = self.runs.slot(id);
        let commit = async |copy: &mut Option<Loaded>, inputs: Vec<Input>| {
            let results = Box::pin(self.commit(id, copy, &inputs, attachments)).await;
            *copy = copy.take().and_then(Loaded::if_worth_keeping);
            results
        };
        if attachments.is_empty() {
            slot.join(input.clone(), commit).await
        } else {
            Ok(commit(&mut *slot.state.lock().await, vec![input.clone()]).await?.remove(0))
        }
    }

    /// The one route to a commit. Gives a result for each input.
    ///
    /// The first try trusts `copy`, which the guard then checks. Later tries lock the run's row and read it first:
    /// rivals that only tried again would each lose as often as there are rivals, and on the row they queue up.
    /// The run is out of `copy` while it may differ from what is stored, so an error or a panic just drops it.
    async fn commit(
        &self,
        id: RunId,
        copy: &mut Option<Loaded>,
        inputs: &[Input],
        attachments: &Attachments,
    ) -> Result<Vec<StepResult>> {
        let mut connection = self.database.connection(Timeout::to_write(attachments.pack.len())).await?;
        let mut is_trusted = copy.as_ref().is_some_and(|copy| !holds::needs_locked_run(&copy.run, inputs));
        loop {
            if let Some(receipt) = &attachments.receipt
                && let Some(reply) = requests::first_answer(&mut connection, receipt).await?
            {
                return Ok(vec![Err(NotApplied::Repeated(reply))]);
            }
            let mut commit = None;
            let outcome = (*connection).transaction(async |connection| {
                let loaded = if is_trusted { copy.take() } else { load::locked(connection, id, copy.take()).await? };
                let commit = commit.insert(Commit::on(loaded.ok_or(Abort::UnknownRun)?));
                take_steps(connection, commit, inputs).await?;
                match (commit.has_effect, is_trusted) {
                    (true, _) => write(connection, commit, attachments).await,
                    // No guard would check the copy, so its refusal cannot be believed.
                    (false, true) => Err(Abort::Overtaken),
                    (false, false) => Ok(()),
                }
            });
            match (outcome.await, commit) {
                (Ok(()), Some(commit)) => {
                    let (loaded, results) = commit.saved();
                    unreadable::set_aside(&mut connection, &loaded.run).await?;
                    *copy = Some(loaded);
                    return Ok(results);
                }
                (Err(Abort::Overtaken), commit) => *copy = commit.map(Commit::undone),
                (Err(Abort::Failed(error)), _) => return Err(error),
                (Err(Abort::UnknownRun), _) | (Ok(()), None) => {
                    return Ok(inputs.iter().map(|_| Err(NotApplied::Refused(Refusal::unknown_run(id)))).collect());
                }
            }
            is_trusted = false;
        }
    }
}

async fn take_steps(connection: &mut AsyncPgConnection, commit: &mut Commit, inputs: &[Input]) -> Result<()> {
    for input in inputs {
        let result = match *input {
            Input::Claim { job } => match holds::obstacle(connection, &commit.run, job, &commit.claimed).await? {
                Some(holds::Obstacle::Held(hold)) => Err(NotApplied::Held(hold)),
                Some(holds::Obstacle::Paused(pause)) => Err(NotApplied::Paused(pause)),
                None => commit.step(input),
            },
            _ => commit.step(input),
        };
        commit.results.push(result);
    }
    Ok(())
}

async fn write(connection: &mut AsyncPgConnection, commit: &Commit, attachments: &Attachments) -> Result<(), Abort> {
    let has_won = match commit.version {
        0 => guard::insert_if_absent(connection, commit).await?,
        _ => guard::update_if_unchanged(connection, commit).await?,
    };
    if !has_won {
        return Err(Abort::Overtaken);
    }
    if let (Some(receipt), [Ok(applied)]) = (&attachments.receipt, &commit.results[..])
        && !requests::record_answer(connection, receipt, &applied.reply).await?
    {
        return Err(Abort::Overtaken);
    }
    Ok(save::rows(connection, commit, attachments).await?)
}
