//! What users do, through the built programs.

mod agents;
mod bad_input;
mod commands;
mod contract;
mod conversation;
mod evidence;
mod forges;
mod formats;
mod gates;
mod history;
mod pages;
mod pool;
mod races;
mod repositories;
mod sandbox;
mod stack;
mod steering;
mod suites;
mod targets;
mod tasks;
mod unreadable;
mod upgrade;
mod whole_run;
mod work;
