//! A delivered commit's message. No agent's words are in it.

use std::collections::BTreeSet;

use crate::plan::{AgentName, Identity};
use crate::run::{Run, RunId};

/// Subtasks that share a commit share its subject, if that is then no longer than this.
const LONGEST_JOINT_TITLE: usize = 72;

const RUN_TRAILER: &str = "Reconvene-Run: ";

/// The line by which a run's commits are known.
pub(super) fn run_trailer(run: RunId) -> String {
    format!("{RUN_TRAILER}{run}")
}

pub(super) fn names_a_run(message: &[u8]) -> bool {
    message.split(|&byte| byte == b'\n').any(|line| line.starts_with(RUN_TRAILER.as_bytes()))
}

pub fn names_run(message: &[u8], run: RunId) -> bool {
    let trailer = run_trailer(run);
    message.split(|&byte| byte == b'\n').any(|line| line.trim_ascii() == trailer.as_bytes())
}

/// Those whose work a commit holds.
#[derive(Default)]
pub(super) struct Makers<'a> {
    pub agents: BTreeSet<&'a AgentName>,
    pub people: BTreeSet<&'a Identity>,
}

/// What comes before the trailers. With no titles, the goal stands for them.
pub(super) fn from_titles(run: &Run, titles: &[String]) -> String {
    let (plan, joint) = (&run.submission, titles.join("; "));
    let (title, listed) = match titles {
        [] => (plan.goal.headline(200), String::new()),
        [first, rest @ ..] if !rest.is_empty() && joint.chars().count() > LONGEST_JOINT_TITLE => {
            (format!("{first} (and {} more)", rest.len()), titles.iter().map(|title| format!("\n- {title}")).collect())
        }
        _ => (joint, String::new()),
    };
    let template = run.config.delivery.message.as_ref();
    let text = template.map_or(title.clone(), |it| it.fill(&title, &plan.goal, &plan.labels));
    let (subject, body) = text.split_once("\n\n").unwrap_or((&text, ""));
    let paragraphs = [subject, listed.trim_start(), body].into_iter().filter(|paragraph| !paragraph.is_empty());
    paragraphs.collect::<Vec<_>>().join("\n\n")
}

pub(super) fn with_trailers(run: &Run, text: &str, makers: &Makers, author: &Identity) -> String {
    let agents = makers.agents.iter().map(|agent| format!("Reconvene-Agent: {agent}"));
    let others = makers.people.iter().filter(|&&person| person != author).map(|it| format!("Co-authored-by: {it}"));
    let sign_off = run.config.delivery.sign_off.then(|| format!("Signed-off-by: {author}"));
    let trailers = [run_trailer(run.id)].into_iter().chain(agents).chain(others).chain(sign_off);
    let trailers: String = trailers.filter(|new| text.lines().all(|line| line != new)).map(|it| it + "\n").collect();
    // Git reads trailers only in the last paragraph, so the text's own must stay in it.
    let text = format!("{}\n", text.trim());
    let has_its_own = git2::message_trailers_strs(&text).is_ok_and(|own| !own.is_empty());
    format!("{text}{}{trailers}", if has_its_own { "" } else { "\n" })
}
