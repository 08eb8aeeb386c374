//! The style sheets and scripts, which are part of the program.

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use reconvene::run::RefusalKind;

use crate::web::error::Answer;
use crate::web::extract::Id;

macro_rules! embedded {
    ($($media:literal: $($name:literal),+;)+) => {
        &[$($(($name, $media, include_str!(concat!("assets/", $name)))),+),+]
    };
}

const FILES: &[(&str, &str, &str)] = embedded! {
    "text/css; charset=utf-8": "base.css", "inbox.css", "run.css", "diff.css";
    "text/javascript; charset=utf-8": "main.js", "dom.js", "session.js", "page.js", "morph.js", "more.js", "comments.js",
        "decide.js", "keys.js", "confirm.js", "converse.js", "writing.js";
    "image/svg+xml": "logo.svg";
};

pub async fn file(Id(wanted): Id<String>) -> Answer<impl IntoResponse> {
    let found = FILES.iter().find(|(name, ..)| *name == wanted);
    let &(_, media, contents) = found.ok_or_else(|| RefusalKind::NotFound.because("there is no such file"))?;
    Ok(([(CONTENT_TYPE, media)], contents))
}
