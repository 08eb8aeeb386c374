//! Values as they stand in columns, and back.

use std::str::FromStr;
use std::time::Duration;

use diesel::dsl::{AsExprOf, IntervalDsl, sql};
use diesel::expression::{SqlLiteral, UncheckedBind};
use diesel::pg::data_types::PgInterval;
use diesel::sql_types::{Interval, Timestamptz};
use serde::Serialize;
use serde_json::Value;

use crate::run::{Cost, RowId, Usage};

pub(super) fn json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("stored types have only string keys")
}

pub(super) fn column(id: impl RowId) -> i32 {
    id.index().wrapping_add(1) as i32
}

pub(super) fn id<K: RowId>(column: i32) -> K {
    K::from_index((column as usize).wrapping_sub(1))
}

pub(super) fn columns<K: RowId>(ids: &[K]) -> Vec<i32> {
    ids.iter().copied().map(column).collect()
}

pub(super) fn ids<K: RowId>(columns: Vec<i32>) -> Vec<K> {
    columns.into_iter().map(id).collect()
}

pub(super) fn shown(value: &Option<impl ToString>) -> Option<String> {
    value.as_ref().map(ToString::to_string)
}

pub(super) fn parsed<T: FromStr>(column: Option<String>) -> Result<Option<T>, T::Err> {
    column.map(|text| text.parse()).transpose()
}

pub(super) fn usage_columns(usage: Usage) -> [Option<i64>; 3] {
    [usage.input_tokens, usage.output_tokens, usage.cost.map(|cost| cost.0)].map(|count| count.map(u64::cast_signed))
}

pub(super) fn usage(columns: [Option<i64>; 3]) -> Usage {
    let [input_tokens, output_tokens, micros] = columns.map(|count| count.map(i64::cast_unsigned));
    Usage { input_tokens, output_tokens, cost: micros.map(Cost) }
}

pub(super) fn interval(duration: Duration) -> PgInterval {
    (duration.as_micros() as i64).microseconds()
}

/// By the database's clock, which is the one that all workers share.
pub(super) fn ago(duration: Duration) -> Ago {
    sql::<Timestamptz>("now() - ").bind::<Interval, _>(interval(duration))
}

type Ago = UncheckedBind<SqlLiteral<Timestamptz>, AsExprOf<PgInterval, Interval>>;
