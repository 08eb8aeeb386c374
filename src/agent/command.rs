//! A command as an agent: the prompt on standard input, and the exit status as the result.

use anyhow::Result;

use super::output::complaint::is_only_about_credit;
use super::{AgentCall, Complaint, Ending, LAST_MESSAGE_BYTES, RateLimit, Reply};
use crate::sandbox::{Exit, Stream};
use crate::support::output::Excerpt;

/// `EX_TEMPFAIL` in sysexits.h.
const TRY_LATER: i32 = 75;

pub(super) async fn ask(
    call: &AgentCall<'_>,
    words: &[String],
    prompt: &str,
    listen: &mut (dyn FnMut(&[u8]) + Send),
) -> Result<Reply> {
    let process = call.sandbox.spawn(words, &call.place, false).await?;
    let (mut summary, mut last_words) = (Excerpt::new(0, LAST_MESSAGE_BYTES), Excerpt::new(0, 2_000));
    let hear = |stream, bytes: &[u8]| {
        call.log.write(bytes);
        last_words.push(bytes);
        if stream == Stream::Out {
            summary.push(bytes);
            listen(bytes);
        }
    };
    let exit = process.run(prompt.as_bytes(), call.deadlines, call.stop, hear).await?;
    let said = last_words.text();
    let ending = match exit {
        Exit::Status(0) if is_only_about_credit(call.agent, &said) => {
            call.not_its_fault(Complaint::NoCredit, &said, None)
        }
        Exit::Status(0) => Ending::Finished,
        Exit::Status(TRY_LATER) => Ending::RateLimited(RateLimit::new(&said)),
        exit => call.ended_early(exit, &said),
    };
    Ok(Reply { summary: summary.text(), suspected_limit: RateLimit::in_output(call.agent, &said), ..ending.into() })
}
