//! Who is asking. A handler that takes a [`Caller`] is reached only with a valid token.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::header;
use axum::http::request::Parts;
use reconvene::run::RefusalKind;
use reconvene::store::Token;
use reconvene::wire::Scope;

use super::Web;
use super::error::{Answer, ApiError};

pub struct Caller(pub Token);

impl FromRequestParts<Arc<Web>> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, web: &Arc<Web>) -> Answer<Self> {
        let refuse = |message| ApiError(RefusalKind::Unauthorized.because(message));
        let credentials =
            request.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let (_, secret) = credentials
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or_else(|| refuse("send a token as `Authorization: Bearer TOKEN`"))?;
        let token = web.store().token_for(secret.trim()).await?;
        token.map(Self).ok_or_else(|| refuse("the token is unknown or revoked; make one with `reconvene token create`"))
    }
}

impl Caller {
    pub fn require(&self, needed: Scope) -> Answer<()> {
        let Token { name, scope, .. } = &self.0;
        let message = || format!("this needs the scope {needed}, and the token `{name}` has only {scope}");
        if *scope >= needed { Ok(()) } else { Err(RefusalKind::Forbidden.because(message()).into()) }
    }
}
