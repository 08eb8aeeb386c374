//! Every error leaves as `{error, message}`.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use reconvene::run::{Refusal, RefusalKind};

pub struct ApiError(pub Refusal);

pub type Answer<T> = Result<T, ApiError>;

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        Self(refusal)
    }
}

impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        tracing::warn!("a request could not be served: {error:#}");
        Self(RefusalKind::Unavailable.because(&error))
    }
}

impl ApiError {
    pub fn status(&self) -> StatusCode {
        match self.0.error {
            RefusalKind::Invalid => StatusCode::BAD_REQUEST,
            RefusalKind::Unauthorized => StatusCode::UNAUTHORIZED,
            RefusalKind::Forbidden => StatusCode::FORBIDDEN,
            RefusalKind::NotFound | RefusalKind::UnknownRun => StatusCode::NOT_FOUND,
            RefusalKind::NoOpenCard
            | RefusalKind::NoRound
            | RefusalKind::TreeMismatch
            | RefusalKind::UnacceptedRisk
            | RefusalKind::NothingToRetry
            | RefusalKind::NoQuestion
            | RefusalKind::TooLate => StatusCode::CONFLICT,
            RefusalKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            RefusalKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let challenge = (self.0.error == RefusalKind::Unauthorized).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        // The pages find the refusal in the extension, and say it in HTML.
        (self.status(), challenge, axum::Extension(self.0.clone()), Json(self.0)).into_response()
    }
}

pub async fn wrong_method() -> impl IntoResponse {
    (StatusCode::METHOD_NOT_ALLOWED, Json(RefusalKind::Invalid.because("this route does not take that method")))
}
