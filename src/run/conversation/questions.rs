//! An author's question, and a person's answer. Neither is charged.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::{AgentName, SubtaskId};
use crate::run::scheduling::standings::Standing;
use crate::run::step::Step;
use crate::run::{Directive, DirectiveId, EventKind, Refusal, RefusalKind, Run, SteeringKind, SubtaskNo, TurnSpec};
use crate::support::text::{Text, list};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Question {
    pub subtask_id: SubtaskId,
    pub agent: Option<AgentName>,
    pub question: Text,
}

impl Run {
    /// Those that are open.
    pub fn questions(&self) -> Vec<Question> {
        self.subtasks.ids().filter_map(|number| self.question(number)).collect()
    }

    fn question(&self, number: SubtaskNo) -> Option<Question> {
        let subtask = &self.subtasks[number];
        let question = subtask.question.clone()?;
        Some(Question { subtask_id: subtask.definition.id.clone(), agent: subtask.agent.clone(), question })
    }

    /// The card's detail. None if no answer would let anything go on.
    pub(crate) fn describe_questions(&mut self) -> Option<Text> {
        let asking = self.standings().all(Standing::Asking);
        let asked = asking.iter().filter_map(|&number| self.question(number));
        let lines = asked.take(12).map(|it| format!("`{}` asks: {}", it.subtask_id, it.question));
        let rest = asking.get(12..).filter(|rest| !rest.is_empty()).map(|rest| list(self.subtask_ids(rest)));
        let lines: Vec<_> = lines.chain(rest.map(|rest| format!("Also asking: {rest}."))).collect();
        (!lines.is_empty()).then(|| lines.join("\n").into())
    }
}

impl Step<'_> {
    /// The turn's instructions stay unconsumed, since it has not finished.
    pub(crate) fn ask(&mut self, turn: &TurnSpec, question: &Text) {
        self.emit(EventKind::Asked { turn: self.run.turn_ref(turn), question: question.clone() });
        let subtask = &mut self.run.subtasks[turn.subtask];
        subtask.question = Some(question.clone());
        if !subtask.given_up {
            (subtask.failures_in_a_row, subtask.last_failure) = (0, None);
        }
    }

    pub(crate) fn answer(&mut self, act: Directive) -> Result<DirectiveId, Refusal> {
        let asking = self.run.subtasks.ids_where(|subtask| subtask.question.is_some());
        let asker = match (&act.named[..], &asking[..]) {
            ([named], _) if asking.contains(named) => *named,
            ([], [only]) => *only,
            (_, []) => {
                return Err(RefusalKind::NoQuestion.because("no author has a question; steer with `amend` instead"));
            }
            _ => {
                let asking = list(self.run.subtask_ids(&asking));
                return Err(
                    RefusalKind::NoQuestion.because(format!("name one of the subtasks that are asking: {asking}"))
                );
            }
        };
        let question = self.run.subtasks[asker].question.clone();
        self.take_pending_decision();
        let id = self.run.directives.push(Directive { named: vec![asker], implicated: vec![asker], question, ..act });
        self.instruct(id);
        self.announce_act(id, SteeringKind::Answer);
        self.resume();
        Ok(id)
    }
}
