//! Tests that need no server.

mod parsers;
mod rules;
mod scene;
mod simulation;
mod world;
