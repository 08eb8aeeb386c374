//! Authors who ask and disagree, and people who change a run while it is open.

mod authors;
mod own_commits;
mod plan_changes;
mod tickets;

use crate::harness::*;

/// After `WRITES_ITS_FILE`: the subtask `a` ends its first turn with a question.
pub(super) const A_ASKS: &str =
    r#"[ "$RECONVENE_SUBTASK$RECONVENE_TURN" != a1 ] || printf 'Half done.\n\nQUESTION: Tabs or <spaces>?\n'"#;

/// An agent that drafts `a`, `b` and `c` when it is asked for a plan, and otherwise does as `author` says.
pub(super) fn planner_and(author: &str) -> String {
    let drafts = r#"cat >> "$SHARED/planner"; echo 'goal = "G"' > reconvene-draft.toml
        for id in a b c; do printf '[[subtasks]]\nid = "%s"\nprompt = "Do %s."\n' $id $id; done >> reconvene-draft.toml"#;
    agent("one", &format!("if [ -z \"$RECONVENE_SUBTASK\" ]; then\n{drafts}\nelse\n{author}\nfi"), "")
}

fn turns(run: &Value) -> Value {
    each(&run["subtasks"], "turns")
}
