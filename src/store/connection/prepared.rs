//! SQL that diesel's builder cannot express, and that is too frequent to be parsed and planned each time.

use std::marker::PhantomData;

use diesel::pg::Pg;
use diesel::query_builder::{AstPass, Query, QueryFragment, QueryId};
use diesel::query_dsl::RunQueryDslSupport;
use diesel::{QueryResult, sql_types};

/// Unlike `sql_query`, it is prepared once for each connection. Its parameters are text, for the SQL to cast.
pub(crate) struct Prepared<Row> {
    sql: String,
    parameters: Vec<String>,
    row: PhantomData<Row>,
}

pub(crate) fn prepared<Row>(sql: impl Into<String>, parameters: impl Into<Vec<String>>) -> Prepared<Row> {
    Prepared { sql: sql.into(), parameters: parameters.into(), row: PhantomData }
}

impl<Row> QueryFragment<Pg> for Prepared<Row> {
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, Pg>) -> QueryResult<()> {
        out.push_sql(&self.sql);
        self.parameters.iter().try_for_each(|value| out.push_bind_param_value_only::<sql_types::Text, _>(value))
    }
}

impl<Row> QueryId for Prepared<Row> {
    type QueryId = ();
    const HAS_STATIC_QUERY_ID: bool = false;
}

impl<Row> Query for Prepared<Row> {
    type SqlType = Row;
}

impl<Row> RunQueryDslSupport for Prepared<Row> {}
