//! The pages. They are rendered here, and decide through the API like any other client.
//!
//! Each has a file here, and its HTML in `templates`. Scripts and style sheets are in `assets`.

mod assets;
mod changes;
mod forecast;
mod graph;
mod inbox;
mod render;
mod rounds;
pub mod routes;
mod run;
mod timeline;
mod words;
