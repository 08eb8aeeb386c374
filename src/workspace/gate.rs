//! One run of a gate's command.

use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::Site;
use crate::agent::{MarkReader, Marks};
use crate::plan::Gate;
use crate::run::{Finding, Ground, Verdict};
use crate::sandbox::network::Tried;
use crate::sandbox::{COMPLAINT, Deadlines, Exit, Place};

const TIMEOUT: Duration = Duration::from_secs(30 * 60);

pub struct GateRun {
    pub finding: Finding,
    pub tried: Tried,
}

impl GateRun {
    pub fn has_passed(&self) -> bool {
        self.finding.verdict == Verdict::Pass
    }
}

impl Site<'_> {
    /// None if it was stopped.
    pub async fn run_gate(&self, gate: &Gate, mut place: Place) -> Result<Option<GateRun>> {
        let words = gate.command.as_ref().context("the gate has no command")?.words();
        let limit = gate.timeout.map_or(TIMEOUT, |period| period.0);
        let mut output = MarkReader::new(None, &self.sandbox.workspace_inside(&place).to_string_lossy());
        let hear = |_, bytes: &[u8]| {
            self.log.write(bytes);
            output.push(bytes);
        };
        place.plan_env.extend(gate.env.clone());
        let process = self.sandbox.spawn(&words, &place, true).await?;
        let exit = process.run(b"", Deadlines::within(limit), self.stop, hear).await?;
        let (Marks { feedback, target_files, .. }, tried) = (output.finish(), place.traffic.take());
        let rejection =
            |ground, ending: String| (Verdict::RequestChanges, ground, tried.explain(&format!("{feedback}\n{ending}")));
        let (verdict, ground, feedback) = match exit {
            Exit::Stopped => return Ok(None),
            // What a passing suite printed is in its log, and need not travel with the run.
            Exit::Status(0) => (Verdict::Pass, Ground::Answer, Default::default()),
            Exit::Status(1 | 126 | 127) if feedback.starts_with(COMPLAINT) => bail!("{feedback}"),
            Exit::Status(_) => rejection(Ground::Answer, String::new()),
            Exit::TimedOut | Exit::FellSilent => {
                let limit = humantime::format_duration(limit);
                rejection(Ground::Timeout, format!("[The gate timed out: it did not finish within {limit}.]"))
            }
            Exit::MetLimit(limit) => rejection(Ground::Limit, format!("[The gate was ended: it {limit}.]")),
        };
        Ok(Some(GateRun { finding: Finding { verdict, feedback, target_files, ground }, tried }))
    }
}
