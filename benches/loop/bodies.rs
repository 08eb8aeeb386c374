//! Jobs that do nothing. The gate rejects the first round, naming one subtask's file, and passes the second.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Result, bail};
use reconvene::plan::Config;
use reconvene::pool::{Claim, Pool, Report};
use reconvene::run::*;
use uuid::Uuid;

pub const HOST: HostId = HostId(Uuid::from_u128(1));

pub struct Bodies {
    pub pool: Arc<Pool>,
    pub merges_started: Mutex<HashMap<RunId, Instant>>,
}

impl Bodies {
    pub async fn perform(self: Arc<Self>, Claim { run, spec, attempt, .. }: Claim) -> Result<Report> {
        let (base, made) = (Oid([0; 20]), Oid([attempt.job.0 as u8; 20]));
        let outcome = match &*spec {
            JobSpec::Prepare => Outcome::Prepared {
                base,
                target: "main".parse()?,
                config: Arc::new(run.plan.config_over(Config::default())),
            },
            JobSpec::Turn(_) => {
                let file = FileChange {
                    path: RepoPath::from_bytes(spec.subject(&run).as_bytes()),
                    blob: Some(made),
                    is_new: true,
                };
                Outcome::Worked {
                    span: Span { base, tree: made },
                    files: vec![file],
                    summary: "Done.".into(),
                    host: HOST,
                }
            }
            JobSpec::Assemble { .. } => Outcome::Assembled { tree: made },
            JobSpec::Gate(gate) => {
                let verdict = if gate.round.0 == 1 { Verdict::RequestChanges } else { Verdict::Pass };
                let (feedback, target_files) = ("It fails.".into(), Some(vec!["a".into()]));
                Outcome::Gated { finding: Finding { verdict, feedback, target_files, ground: Ground::Answer } }
            }
            JobSpec::Merge => {
                self.merges_started.lock().unwrap().insert(run.id, Instant::now());
                self.pool.tell(run.id, Input::Candidate { attempt, commit: made }).await?;
                Outcome::Delivered { commit: made, pull_request_url: None }
            }
            other => bail!("the plan has no {other:?}"),
        };
        Ok(outcome.into())
    }
}
