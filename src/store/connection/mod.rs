//! Reaching Postgres: the pool, TLS, migrations and the format of the data.

pub(crate) mod connect;
pub(crate) mod pool;
pub(crate) mod prepared;
