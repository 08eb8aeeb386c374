//! Jobs that do nothing. The gate rejects the first round, naming one subtask's file, and passes the second.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Result, bail};
use reconvene::plan::Config;
use reconvene::pool::{Claim, Pool, Report};
use reconvene::run::{
    BlobId, CommitId, FileChange, Finding, Ground, HostId, Input, MergeResult, Outcome, Prepared, RepoPath, RunId,
    Saved, Span, Task, TreeId, TurnResult, Verdict,
};
use uuid::Uuid;

pub const HOST: HostId = HostId(Uuid::from_u128(1));

pub struct Bodies {
    pub pool: Arc<Pool>,
    pub merges_started: Mutex<HashMap<RunId, Instant>>,
}

impl Bodies {
    pub async fn perform(self: Arc<Self>, Claim { run, task, attempt, .. }: Claim) -> Result<Report> {
        let (base, made) = ([0; 20], [attempt.job.0 as u8; 20]);
        let outcome = match task {
            Task::Prepare(task) => {
                let config = Arc::new(run.submission.config_over(Config::default()));
                Outcome::Prepared(
                    task,
                    Prepared { base: CommitId(base), target: "main".parse()?, config, git_dir: None },
                )
            }
            Task::Turn(turn) => {
                let path = RepoPath::from_bytes(run.definition(turn.subtask).id.as_str().as_bytes());
                let files = vec![FileChange { path, blob: Some(BlobId(made)), is_new: true }];
                let span = Span { base: TreeId(base), tree: TreeId(made) };
                Outcome::Turn(
                    turn,
                    TurnResult::Worked {
                        saved: Saved::new(span, files),
                        dispute: None,
                        summary: "Done.".into(),
                        host: HOST,
                    },
                )
            }
            Task::Assemble(assembly) => Outcome::Assembled(assembly, Ok(TreeId(made))),
            Task::Check(check) => {
                let verdict = if check.round.0 == 1 { Verdict::RequestChanges } else { Verdict::Pass };
                let finding = Finding::new(verdict, Ground::Answer, "It fails.".into());
                Outcome::Checked(check, Finding { target_files: Some(vec!["a".into()]), ..finding })
            }
            Task::Merge(approval) => {
                let commit = CommitId(made);
                self.merges_started.lock().unwrap().insert(run.id, Instant::now());
                self.pool.tell(run.id, Input::Candidate { attempt, commit }).await?;
                Outcome::Merge(approval, MergeResult::Delivered { commit, pull_request_url: None })
            }
            other => bail!("the plan has no {other:?}"),
        };
        Ok(outcome.into())
    }
}
