//! Tests that need no server.

mod forge_addresses;
mod parsers;
mod planted;
mod prompts;
mod recent;
mod rules;
mod savings;
mod scene;
mod simulation;
mod world;
