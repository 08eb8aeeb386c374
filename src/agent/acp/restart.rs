//! Starting an agent again, within its job, when another process has refreshed the login that they share.

use anyhow::Result;
use semver::Version;
use tokio::time::Instant;

use super::{Attempt, attempt};
use crate::agent::output::complaint;
use crate::agent::presets::login::LentLogin;
use crate::agent::{AgentCall, Ending, Reply};
use crate::run::Usage;
use crate::sandbox::Deadlines;

/// Agents that are refused with every new login would otherwise restart each other without end.
const MOST_RESTARTS: u32 = 10;

const GO_ON: &str = "You were interrupted while your login was renewed. Your files are as you left them. \
    Go on with this, and give your whole answer at the end:";

/// With no prompt it only opens a conversation. The version is the one that the agent gives for itself.
pub(in crate::agent) async fn ask(
    call: &AgentCall<'_>,
    prompt: Option<&str>,
    resume: bool,
    listen: &mut (dyn FnMut(&[u8]) + Send),
) -> Result<(Reply, Option<Version>)> {
    let (start, mut usage, mut restarts) = (Instant::now(), Usage::default(), 0);
    let (mut reopen, mut is_interrupted) = (resume, false);
    loop {
        let reminder = prompt.filter(|_| is_interrupted).map(|prompt| format!("{GO_ON}\n\n{prompt}"));
        let deadlines = Deadlines { total: call.deadlines.total.saturating_sub(start.elapsed()), ..call.deadlines };
        let Attempt { reply, was_prompted, login, version } =
            attempt(call, reminder.as_deref().or(prompt), reopen, deadlines, listen).await?;
        usage += reply.usage;
        is_interrupted |= was_prompted;
        if let Some(login) = login.filter(|_| restarts < MOST_RESTARTS && start.elapsed() < call.deadlines.total) {
            match call.stop.run_until_cancelled(has_lost_refresh(&reply, login)).await {
                Some(true) => {
                    call.log.write(b"[notice] Its login was renewed elsewhere. It goes on with the new one.\n");
                    reopen |= was_prompted && call.agent.can_resume();
                    restarts += 1;
                    continue;
                }
                None if !matches!(reply.ending, Ending::Finished) => {
                    return Ok((Reply { ending: Ending::Stopped, usage, ..reply }, version));
                }
                _ => {}
            }
        }
        // The caller did not ask for a resume, so a new conversation will do.
        if reopen && !resume && matches!(reply.ending, Ending::Unresumable(_)) {
            reopen = false;
            continue;
        }
        return Ok((Reply { usage, ..reply }, version));
    }
}

async fn has_lost_refresh(reply: &Reply, mut login: LentLogin) -> bool {
    let was_spoiled = login.was_spoiled();
    let was_refused = match &reply.ending {
        Ending::Failed(failure) => was_spoiled || complaint::is_login_error(&failure.evidence.error),
        Ending::Unresumable(cause) => was_spoiled || complaint::is_login_error(cause),
        Ending::Finished => was_spoiled && complaint::login_line(&reply.summary).is_some(),
        Ending::Stopped | Ending::RateLimited(_) => false,
    };
    was_refused && login.is_superseded().await
}
