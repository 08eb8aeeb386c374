//! A template as the answer to a request.

use askama::Template;
use axum::response::Html;

use crate::web::error::Answer;

pub type Page = Answer<Html<String>>;

pub fn render(template: &impl Template) -> Page {
    Ok(Html(template.render().map_err(anyhow::Error::from)?))
}
