//! What all of the web role's handlers share, and how they read a run.

use std::sync::Arc;

use metrics_exporter_prometheus::PrometheusHandle;
use reconvene::run::view::{RunSummary, RunView};
use reconvene::run::{Refusal, RefusalKind, Run, RunId};
use reconvene::store::{RunVersion, Store};

use super::diff::changes::{Changes, Comparison};
use super::error::Answer;
use super::memo::Memo;
use super::wakes::Wakes;
use crate::host::worker::Worker;

pub struct Web {
    pub worker: Arc<Worker>,
    pub wakes: Arc<Wakes>,
    pub metrics: PrometheusHandle,
    /// How people reach this role, with no slash at the end.
    url: String,
    // What the pages would otherwise work out again each time that they bring themselves up to date.
    runs: Memo<RunVersion, Arc<Run>>,
    pub changes: Memo<Comparison, Arc<Changes>>,
    pub has_risks: Memo<RunVersion, bool>,
}

pub type State = axum::extract::State<Arc<Web>>;

impl Web {
    pub fn new(worker: Arc<Worker>, metrics: PrometheusHandle, url: &str) -> Self {
        Self {
            worker,
            wakes: Arc::default(),
            metrics,
            url: url.trim_end_matches('/').into(),
            runs: Memo::new(8),
            changes: Memo::new(16),
            has_risks: Memo::new(1_000),
        }
    }

    /// Runs for ever.
    pub async fn forget_idle(&self) {
        tokio::join!(self.runs.forget_idle(), self.changes.forget_idle(), self.has_risks.forget_idle());
    }

    pub fn store(&self) -> &Store {
        &self.worker.pool.store
    }

    pub async fn view(&self, id: RunId) -> Answer<RunView> {
        let Some(mut view) = self.store().view(id).await? else { return Err(self.absence(id).await?.into()) };
        self.link(&mut view.summary);
        Ok(view)
    }

    /// A page is followed by requests for its files and its logs, which all share one copy while the run stands still.
    pub async fn run(&self, id: RunId) -> Answer<Arc<Run>> {
        let run_version = self.store().run_version(id).await?.ok_or_else(|| Refusal::unknown_run(id))?;
        let load =
            async || Ok(Arc::new(self.store().read(id, Run::clone).await?.ok_or_else(|| Refusal::unknown_run(id))?));
        let run = self.runs.get(run_version, load()).await?;
        // One that cannot be read may be mended with no new run_version.
        if run.state.unreadable_cause().is_some() { load().await } else { Ok(run) }
    }

    /// "There is no run" would invite a second submission of one that is only waiting.
    async fn absence(&self, id: RunId) -> Answer<Refusal> {
        let waiting = || format!("the run {id} is accepted, and starts when a worker has the coordinator role");
        let is_waiting = self.store().awaits_creation(id).await?;
        Ok(if is_waiting { RefusalKind::UnknownRun.because(waiting()) } else { Refusal::unknown_run(id) })
    }

    pub fn link(&self, run: &mut RunSummary) {
        run.url = Some(format!("{}/runs/{}", self.url, run.id));
    }
}
