//! One run of a gate's command.

use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::Site;
use crate::agent::{MarkReader, Marks};
use crate::git::blocking;
use crate::plan::{CommandLine, Gate};
use crate::run::{Finding, Ground, Test, Verdict};
use crate::sandbox::network::Tried;
use crate::sandbox::{COMPLAINT, Deadlines, Exit, Place};
use crate::suite::output::{failure_lines, missing_program, signature};
use crate::suite::{Collector, Results, rerun_words};
use crate::support::output::Excerpt;
use crate::support::text::Text;

const TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Output of up to this size is kept whole, and of more the start and the end.
const WHOLE_OUTPUT: usize = 16 << 20;
/// In output that is shorter, every reader sees the failures anyway.
const SHORT_OUTPUT: usize = 1_500;

pub struct GateRun {
    /// Its `tests` are left to whoever has the base's results.
    pub finding: Finding,
    pub results: Option<Results>,
    pub output: Text,
    /// A program that the command wanted, and that is not installed.
    pub lacks: Option<Text>,
    pub tried: Tried,
}

/// The command's own program is not there, so nothing ran.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct CannotStart(Text);

struct Ended {
    exit: Exit,
    marks: Marks,
    output: Text,
}

impl GateRun {
    pub fn has_passed(&self) -> bool {
        self.finding.verdict == Verdict::Pass
    }
}

impl Site<'_> {
    /// With any tests in `only`, it runs just those, as far as the runner allows. None if it was stopped.
    pub async fn run_gate(&self, gate: &Gate, mut plain: Place, only: &[Test]) -> Result<Option<GateRun>> {
        let command = gate.command.as_ref().context("the gate has no command")?;
        let rerun = gate.rerun.as_ref().filter(|_| !only.is_empty());
        let words = rerun.map_or_else(|| command.words(), |rerun| rerun_words(rerun, only));
        let limit = gate.timeout.map_or(TIMEOUT, |period| period.0);
        plain.plan_env.extend(gate.env.clone());
        let mut place = plain.clone();
        let collector = Collector::new(self.home.scratch()?, self.sandbox, &mut place, gate, only)?;
        let (folder, workspace) = (collector.inside.clone(), collector.workspace_inside.clone());

        let mut ended = self.run_to_its_end(&words, &place, limit).await?;
        let output = ended.output.clone();
        let results = blocking(move || collector.results(&output)).await;
        if matches!((ended.exit, &results), (Exit::Status(1..), Ok(None))) && ended.output.contains(&folder) {
            self.log.write(b"\n[The runner refused the flags for single results, so it runs again without them.]\n");
            ended = self.run_to_its_end(&words, &plain, limit).await?;
        }
        let results = results.unwrap_or_else(|error| {
            self.log.write(format!("\n[There are no single results: {error:#}]\n").as_bytes());
            None
        });

        let (Ended { exit, marks: Marks { feedback, target_files, .. }, output }, tried) =
            (ended, place.traffic.take());
        let names_failures = results.iter().flat_map(|results| results.cases.values()).any(|case| case.has_failed());
        let rejection = |ground, ending: String| {
            let first = if names_failures { String::new() } else { failures_first(&output) };
            Finding::new(Verdict::RequestChanges, ground, tried.explain(&format!("{first}{feedback}\n{ending}")))
        };
        let (finding, lacks) = match exit {
            Exit::Stopped => return Ok(None),
            // What a passing suite printed is in its log, and need not travel with the run.
            Exit::Status(0) => (Finding::new(Verdict::Pass, Ground::Answer, Text::default()), None),
            Exit::Status(127) if feedback.starts_with(COMPLAINT) => bail!(CannotStart(feedback)),
            Exit::Status(1 | 126) if feedback.starts_with(COMPLAINT) => bail!("{feedback}"),
            Exit::Status(status) => {
                let ending = if feedback.is_blank() { said_nothing(command, status) } else { String::new() };
                // Failures that have names are compared by those.
                let signature =
                    (!names_failures).then(|| signature(status, &output.replace(&workspace, "").replace(&folder, "")));
                let lacks = missing_program(status, &output).filter(|_| !names_failures);
                (Finding { signature, ..rejection(Ground::Answer, ending) }, lacks)
            }
            Exit::TimedOut | Exit::FellSilent => {
                let limit = humantime::format_duration(limit);
                (rejection(Ground::Timeout, format!("[The gate timed out: it did not finish within {limit}.]")), None)
            }
            Exit::MetLimit(limit) => (rejection(Ground::Limit, format!("[The gate was ended: it {limit}.]")), None),
        };
        let results = results.filter(|_| finding.ground == Ground::Answer);
        let results = results.map(|results| Results { are_of_a_pass: finding.verdict == Verdict::Pass, ..results });
        Ok(Some(GateRun { finding: Finding { target_files, ..finding }, results, output, lacks, tried }))
    }

    async fn run_to_its_end(&self, words: &[String], place: &Place, limit: Duration) -> Result<Ended> {
        let mut marks = MarkReader::new(None, &self.sandbox.workspace_inside(place).to_string_lossy());
        let mut output = Excerpt::new(WHOLE_OUTPUT / 4, WHOLE_OUTPUT / 4 * 3);
        let hear = |_, bytes: &[u8]| {
            self.log.write(bytes);
            marks.push(bytes);
            output.push(bytes);
        };
        let process = self.sandbox.spawn(words, place, true).await.map_err(|error| CannotStart((&error).into()))?;
        let exit = process.run(b"", Deadlines::within(limit), self.stop, hear).await?;
        Ok(Ended { exit, marks: marks.finish(), output: output.whole() })
    }
}

fn failures_first(output: &str) -> String {
    let lines = if output.len() > SHORT_OUTPUT { failure_lines(output) } else { String::new() };
    if lines.is_empty() { lines } else { format!("{lines}[Those lines look like failures. The command printed:]\n") }
}

fn said_nothing(command: &CommandLine, status: i32) -> String {
    format!(
        "`{}` exited with status {status}, and printed no reason.",
        Text::from(command.to_string().trim()).shortened(500)
    )
}
