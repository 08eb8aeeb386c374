//! Diesel has Postgres parse and plan each `UPDATE` anew, since its columns may vary. Those of the writer never do.

use diesel::QueryResult;
use diesel::pg::{FailedToLookupTypeError, Pg, PgMetadataCacheKey, PgMetadataLookup, PgQueryBuilder, PgTypeMetadata};
use diesel::query_builder::bind_collector::RawBytesBindCollector;
use diesel::query_builder::{CollectedQuery, QueryBuilder, QueryFragment};

/// The same statement, which each connection then prepares once.
pub(crate) fn prepared(statement: impl QueryFragment<Pg>) -> QueryResult<CollectedQuery<RawBytesBindCollector<Pg>>> {
    let (mut sql, mut values) = (PgQueryBuilder::new(), RawBytesBindCollector::new());
    statement.to_sql(&mut sql, &Pg)?;
    statement.collect_binds(&mut values, &mut BuiltInTypes, &Pg)?;
    Ok(CollectedQuery::new(sql.finish(), true, values))
}

/// The tables have no type of their own, so there is none to look up.
struct BuiltInTypes;

impl PgMetadataLookup for BuiltInTypes {
    fn lookup_type(&mut self, name: &str, _: Option<&str>) -> PgTypeMetadata {
        let unknown = PgMetadataCacheKey::new(None, name.to_owned().into());
        PgTypeMetadata::from_result(Err(FailedToLookupTypeError::new(unknown)))
    }
}
