//! What the user's checkout has, and the agents will not.

use std::collections::BTreeSet;
use std::path::Path;

use reconvene::git::{LocalRepo, is_build_output};
use reconvene::plan::{Branch, CONFIG_FILE, InnerPath, Plan};
use reconvene::run::{CommitId, MOST_NOTICES, Notice, NoticeKind};
use reconvene::support::text::count;

pub fn behind(local: &LocalRepo, target: &Branch) -> Option<Notice> {
    let (upstream, commits) = local.behind(target)?;
    let detail = format!(
        "{target} is {} behind {upstream}, and the agents start without that. If you pull, the work is carried onto \
         it at delivery.",
        count(commits, "commit")
    );
    Some(Notice::new(NoticeKind::TargetBehind, target.as_str(), detail))
}

/// The files that the goal or a prompt names, and that only the user's checkout has.
pub fn untracked(local: &LocalRepo, base: CommitId, plan: &Plan, copied: &[InnerPath]) -> Vec<Notice> {
    let top = local.working_tree().map(|top| top.to_string_lossy()).unwrap_or_default();
    let texts = plan.subtasks.iter().map(|subtask| &subtask.prompt).chain([&plan.goal]);
    let words = texts.flat_map(|text| text.split(|c: char| c.is_whitespace() || "`'\"*,;:()<>[]".contains(c)));
    let paths = words.map(|word| word.trim_start_matches('@').trim_end_matches(['.', '!', '?']));
    let paths = paths.map(|word| word.strip_prefix(&*top).unwrap_or(word).trim_start_matches("./"));
    let is_wanted = |path: &&str| {
        path.parse::<InnerPath>().is_ok()
            && !is_build_output(path.as_bytes())
            && *path != CONFIG_FILE
            && !copied.iter().any(|copy| Path::new(path).starts_with(copy.as_str().trim_start_matches("./")))
    };
    let paths: BTreeSet<_> = paths.filter(|word| word.contains(['.', '/'])).collect();
    let notice = |path: &str| {
        let detail = format!(
            "The plan names {path}, which is in your checkout but not in the last commit, so no agent sees it. Commit \
             it, or list it in `workspace.copy`, and submit again."
        );
        Notice::new(NoticeKind::UntrackedFile, path, detail)
    };
    let paths = paths.into_iter().filter(is_wanted).map(|path| path.trim_end_matches('/'));
    local.uncommitted(base, paths).into_iter().take(MOST_NOTICES).map(notice).collect()
}
