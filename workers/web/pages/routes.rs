//! The pages' addresses, and what every page is sent with.

use std::sync::Arc;

use askama::Template;
use axum::Router;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use reconvene::run::Refusal;

use super::render::render;
use super::{assets, changes, forecast, inbox, run, timeline};
use crate::web::state::Web;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "no-referrer"),
    // A preview that was opened from a card gets no handle on the card's window.
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
];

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
