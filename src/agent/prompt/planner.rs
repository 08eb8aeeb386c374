//! What the agent that drafts a plan is told.

use std::collections::BTreeSet;

use super::page::{Page, bullets, quoted};
use crate::plan::{Agent, Config, Gate, Invalid, Plan, SubtaskPlan};
use crate::support::text::{Text, list};

const LONGEST_DRAFT: usize = 60_000;

/// What a plan is to be drafted from.
pub struct Assignment<'a> {
    /// Blank if the document says it.
    pub goal: &'a Text,
    /// Such as an issue's text or a checklist.
    pub document: Option<&'a Text>,
    pub config: &'a Config,
    /// The draft that a person has sent back, and all that they have said.
    pub earlier: &'a [SubtaskPlan],
    pub feedback: Vec<&'a Text>,
}

impl Assignment<'_> {
    /// `refused` is its last draft, and what was wrong with it.
    pub fn prompt(&self, file: &str, refused: Option<&(Text, Invalid)>) -> String {
        let mut page = Page::default();
        page.text(
            "Read the git repository in your current folder, and split the work below into subtasks for coding agents. Do \
             not do the work itself.",
        );
        page.section("The goal", &**self.goal);
        if let Some(document) = self.document {
            let task = "Keep its tasks, their order and their details, and leave out those that it marks as done. The \
                        agents will not see it, so put what each needs into its prompt.";
            page.section("The document to plan from", format!("{task}\n\n{}", quoted(document)));
        }
        let said = self.feedback.iter().map(|text| text.to_string()).collect::<Vec<_>>().join("\n\n");
        page.section("What a person has asked of the plan, which outranks the advice below", said);
        if !self.earlier.is_empty() {
            let plan = Plan { goal: self.goal.clone(), subtasks: self.earlier.to_vec(), ..Plan::default() };
            let draft = Text::from(toml::to_string_pretty(&plan).unwrap_or_default());
            page.section("The draft that they sent back", quoted(&draft.shortened(LONGEST_DRAFT)));
        }
        page.section("Who will write it", bullets(self.config.agents.iter().filter_map(writer)));
        page.section("What the assembled work must pass", bullets(self.config.gates.iter().map(gate)));
        page.section(
            "What makes a good plan",
            "Subtasks run side by side, each in its own copy of the repository, and each sees only the work of those that \
             it depends on. So give them different files where you can. If two must change the same file, or one needs \
             the other's result, make the later one depend on the earlier; add no other dependency. Each becomes a commit, \
             and should leave the checks passing. Each prompt must stand alone, and name the files, the behaviour and the \
             tests. Prefer few subtasks: a small goal needs one.",
        );
        let roles: BTreeSet<_> =
            self.config.agents.iter().flat_map(|agent| &agent.roles).map(|it| it.as_str()).collect();
        page.section(
            "Your answer",
            format!(
                "Write the plan to the file `{file}` in your current folder, as TOML with these keys and no others:\n\n\
                 ```toml\ngoal = \"one sentence\"\n\n[[subtasks]]\nid = \"short-name\"\ntitle = \"The commit's subject\"\n\
                 prompt = \"\"\"\nWhat to do.\n\"\"\"\ndepends_on = [] # ids of other subtasks\nrole = \"{}\" # one of: {}\n```",
                roles.first().unwrap_or(&"code"),
                Vec::from_iter(roles.iter().copied()).join(", ")
            ),
        );
        if let Some((draft, fault)) = refused {
            let draft = quoted(&draft.shortened(LONGEST_DRAFT));
            page.section(
                "Your last draft was refused",
                format!("{draft}\n{fault}\n\nWrite the file again, corrected."),
            );
        }
        page.0
    }
}

fn writer(agent: &Agent) -> Option<String> {
    (!agent.roles.is_empty()).then(|| format!("{}, for the roles: {}", agent.name, list(&agent.roles)))
}

fn gate(gate: &Gate) -> String {
    match (&gate.command, &gate.instructions) {
        (Some(command), _) => {
            format!("{}: the command `{}`", gate.name, Text::from(command.to_string()).shortened(500).trim())
        }
        (None, Some(instructions)) => format!("{}: a review. {}", gate.name, instructions.headline(300)),
        (None, None) => format!("{}: a review", gate.name),
    }
}
