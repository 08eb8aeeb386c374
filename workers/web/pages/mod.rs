//! The pages. They are rendered here, and decide through the API like any other client.

mod assets;
mod forecast;
mod graph;
mod inbox;
mod rounds;
mod run;
mod timeline;
mod words;

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use reconvene::run::Refusal;
use reconvene::store::Edition;

use super::Web;
use super::diff::changes;
use super::diff::changes::{Changes, Comparison};
use super::error::Answer;
use super::memo::Memo;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "no-referrer"),
    // A preview that was opened from a card gets no handle on the card's window.
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
];

/// What the pages would otherwise work out again each time that they bring themselves up to date.
pub struct Kept {
    changes: Memo<Comparison, Arc<Changes>>,
    has_risks: Memo<Edition, bool>,
}

impl Kept {
    pub fn new() -> Self {
        Self { changes: Memo::new(16), has_risks: Memo::new(1_000) }
    }
}

pub fn routes() -> Router<Arc<Web>> {
    Router::new()
        .route("/", get(inbox::show))
        .route("/runs/{id}", get(run::show))
        .route("/runs/{id}/lines", get(changes::more_lines))
        .route("/runs/{id}/timeline", get(timeline::earlier))
        .route("/runs/{id}/forecast", post(forecast::show))
        .route("/assets/{id}", get(assets::file))
        .layer(axum::middleware::map_response(finish))
}

pub(super) type Page = Answer<Html<String>>;

pub(super) fn render(template: &impl Template) -> Page {
    Ok(Html(template.render().map_err(anyhow::Error::from)?))
}

/// What a browser's own request for any page gets, since it carries no token. Its script asks again, with the sign-in.
#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn;

#[derive(Template)]
#[template(path = "problem.html")]
struct Problem {
    status: StatusCode,
    refusal: Refusal,
}

async fn finish(mut response: Response) -> Response {
    if let Some(refusal) = response.extensions_mut().remove::<Refusal>() {
        let (mut head, _) = response.into_parts();
        head.headers.remove(header::CONTENT_TYPE);
        head.headers.remove(header::CONTENT_LENGTH);
        let status = head.status;
        let page =
            if status == StatusCode::UNAUTHORIZED { render(&SignIn) } else { render(&Problem { status, refusal }) };
        response = (head, page).into_response();
    }
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
