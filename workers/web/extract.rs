//! Paths and queries, refused in the API's own shape when they are wrong.

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::request::Parts;
use reconvene::run::RefusalKind;
use serde::de::DeserializeOwned;

use super::error::{Answer, ApiError};

/// The `{id}` in the path.
pub struct Id<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Id<T> {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Answer<Self> {
        let unknown = |_| RefusalKind::NotFound.because("nothing has that id; give a whole one").into();
        Path::from_request_parts(request, state).await.map(|Path(id)| Self(id)).map_err(unknown)
    }
}

pub struct Params<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Params<T> {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Answer<Self> {
        let query =
            Query::try_from_uri(&request.uri).map_err(|error| RefusalKind::Invalid.because(error.body_text()))?;
        Ok(Self(query.0))
    }
}
