//! `rounds`.

use anyhow::Result;
use diesel::prelude::*;
use serde_json::Value;
use uuid::Uuid;

use crate::run::{Round, RoundNo, Run, Time};
use crate::store::columns::column;
use crate::store::runs::json::Stored;
use crate::store::tables::rounds;

#[derive(AsChangeset, Insertable, Queryable, Selectable)]
#[diesel(table_name = rounds, treat_none_as_null = true, treat_none_as_default_value = false)]
#[diesel(primary_key(run_id, number))]
pub(crate) struct RoundRow {
    run_id: Uuid,
    pub number: i32,
    version: i64,
    #[diesel(skip_update)]
    base_commit: String,
    #[diesel(skip_update)]
    tree_hash: String,
    #[diesel(skip_update)]
    included: Value,
    results: Value,
    rejected: bool,
    #[diesel(skip_update)]
    created_at: Time,
    early_experiments: Option<Value>,
}

impl RoundRow {
    pub fn new(run: &Run, version: i64, number: RoundNo, round: &Round) -> Self {
        Self {
            run_id: run.id.0,
            number: column(number),
            version,
            base_commit: round.base.to_string(),
            tree_hash: round.tree.to_string(),
            included: round.included.iter().map(Stored::to_json).collect(),
            results: round.results.to_json(),
            rejected: round.rejected,
            created_at: round.created_at,
            early_experiments: (!round.early_experiments.is_empty()).then(|| round.early_experiments.to_json()),
        }
    }

    pub fn into_state(self) -> Result<Round> {
        Ok(Round {
            base: self.base_commit.parse()?,
            tree: self.tree_hash.parse()?,
            included: Vec::from_json(self.included)?.into(),
            results: Stored::from_json(self.results)?,
            early_experiments: self.early_experiments.map(Stored::from_json).transpose()?.unwrap_or_default(),
            rejected: self.rejected,
            created_at: self.created_at,
        })
    }
}
