//! A delivered commit's message. No agent's words are in it.

use std::collections::BTreeSet;

use crate::plan::{AgentName, Identity};
use crate::run::{Run, RunId};

/// Subtasks that share a commit share its subject, if that is then no longer than this.
const LONGEST_JOINT_TITLE: usize = 72;

/// The line by which a run's commits are known.
pub(super) fn run_trailer(run: RunId) -> String {
    format!("Reconvene-Run: {run}")
}

pub(super) fn names_run(message: &[u8], run: RunId) -> bool {
    let trailer = run_trailer(run);
    message.split(|&byte| byte == b'\n').any(|line| line.trim_ascii() == trailer.as_bytes())
}

/// With no titles, the goal stands for them.
pub(super) fn message(run: &Run, titles: &[String], agents: &BTreeSet<&AgentName>, author: &Identity) -> String {
    let (plan, delivery, joint) = (&run.submission, &run.config.delivery, titles.join("; "));
    let (title, listed) = match titles {
        [] => (plan.goal.headline(200), String::new()),
        [first, rest @ ..] if !rest.is_empty() && joint.chars().count() > LONGEST_JOINT_TITLE => {
            (format!("{first} (and {} more)", rest.len()), titles.iter().map(|title| format!("\n- {title}")).collect())
        }
        _ => (joint, String::new()),
    };
    let text = delivery.message.as_ref().map_or(title.clone(), |it| it.fill(&title, &plan.goal, &plan.labels));
    let (subject, body) = text.split_once("\n\n").unwrap_or((&text, ""));
    let paragraphs = [subject, listed.trim_start(), body].into_iter().filter(|paragraph| !paragraph.is_empty());
    let mut text = paragraphs.collect::<Vec<_>>().join("\n\n") + "\n";

    // Git reads trailers only in the last paragraph, so the template's own must stay in it.
    if git2::message_trailers_strs(&text).map_or(true, |trailers| trailers.is_empty()) {
        text.push('\n');
    }
    let agents = agents.iter().map(|agent| format!("Reconvene-Agent: {agent}"));
    let sign_off = delivery.sign_off.then(|| format!("Signed-off-by: {author}"));
    text.extend([run_trailer(run.id)].into_iter().chain(agents).chain(sign_off).map(|trailer| trailer + "\n"));
    text
}
