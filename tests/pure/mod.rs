//! Tests that need no server.

mod parsers;
mod planted;
mod recent;
mod rules;
mod savings;
mod scene;
mod simulation;
mod world;
