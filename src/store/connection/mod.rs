//! Reaching Postgres: the pool, TLS, migrations and the format of the data.

mod connect;
pub(super) mod format;
pub(super) mod pool;
pub(super) mod prepared;
