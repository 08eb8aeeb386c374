//! `directives`.

use anyhow::Result;
use diesel::prelude::*;
use uuid::Uuid;

use crate::run::{Directive, DirectiveId, DirectiveKind, Run, SenderKind, Source};
use crate::store::columns::{column, columns, id, ids, parsed, shown};
use crate::store::tables::directives;
use crate::support::text::Text;

#[derive(AsChangeset, Insertable, Queryable, Selectable)]
#[diesel(table_name = directives, treat_none_as_null = true, treat_none_as_default_value = false)]
#[diesel(primary_key(run_id, number))]
pub(crate) struct DirectiveRow {
    run_id: Uuid,
    pub number: i32,
    version: i64,
    #[diesel(skip_update)]
    verb: Option<String>,
    #[diesel(skip_update)]
    source: String,
    #[diesel(skip_update)]
    severity: String,
    status: String,
    #[diesel(skip_update)]
    sender: String,
    #[diesel(skip_update)]
    feedback: String,
    #[diesel(skip_update)]
    evidence: Option<String>,
    round: i32,
    #[diesel(skip_update)]
    tree_hash: Option<String>,
    #[diesel(skip_update)]
    named: Vec<i32>,
    #[diesel(skip_update)]
    target_files: Option<Vec<String>>,
    implicated: Vec<i32>,
    #[diesel(skip_update)]
    sender_kind: String,
    #[diesel(skip_update)]
    question: Option<String>,
    #[diesel(skip_update)]
    findings: Vec<i32>,
}

impl DirectiveRow {
    pub fn new(run: &Run, version: i64, number: DirectiveId, directive: &Directive) -> Self {
        Self {
            run_id: run.id.0,
            number: column(number),
            version,
            verb: shown(&directive.verb()),
            source: directive.source().to_string(),
            severity: directive.severity().to_string(),
            status: directive.status.to_string(),
            sender: directive.sender.to_string(),
            feedback: directive.feedback.to_string(),
            evidence: shown(&directive.evidence),
            round: column(directive.round),
            tree_hash: shown(&directive.tree_hash),
            named: columns(&directive.named),
            target_files: directive.target_files.as_ref().map(|hints| hints.iter().map(Text::to_string).collect()),
            implicated: columns(&directive.implicated),
            question: shown(&directive.question),
            findings: columns(&directive.findings),
            sender_kind: directive.sender.kind.to_string(),
        }
    }

    pub fn into_state(self) -> Result<Directive> {
        let kind = match (parsed(self.verb)?, self.source.parse()?) {
            (Some(verb), _) => DirectiveKind::Steer(verb),
            (None, Source::HumanReview) => DirectiveKind::RequestForChanges,
            (None, source) => DirectiveKind::Signal(source, self.severity.parse()?),
        };
        Ok(Directive {
            kind,
            status: self.status.parse()?,
            sender: self.sender_kind.parse::<SenderKind>()?.named(self.sender),
            feedback: self.feedback.into(),
            evidence: self.evidence.map(Text::from),
            round: id(self.round),
            tree_hash: self.tree_hash.map(Text::from),
            named: ids(self.named),
            target_files: self.target_files.map(|hints| hints.into_iter().map(Text::from).collect()),
            implicated: ids(self.implicated),
            question: self.question.map(Text::from),
            findings: ids(self.findings),
        })
    }
}
