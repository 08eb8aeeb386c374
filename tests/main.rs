//! The whole suite, as one program. Only agents are scripted: Postgres, RabbitMQ, git and the sandbox are real.

mod docs;
mod faults;
mod harness;
mod pure;
mod scenarios;
mod schema;
