//! The `web` role: the HTTP API and the pages. It stores and delivers requests, and a coordinator applies them.

mod api;
mod auth;
mod diff;
mod error;
mod extract;
mod memo;
mod pages;
pub mod server;
mod state;
mod wakes;
