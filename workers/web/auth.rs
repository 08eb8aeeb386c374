//! Who is asking. A handler that takes a [`Caller`] is reached only with a valid token, or a sign-in made from one.
//!
//! Both come in the `Authorization` header, and no cookie is ever set or read. A browser would send a cookie to every
//! port of this host, a preview's included, and would add it to a request that another page had forged.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, State as Shared};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use reconvene::run::RefusalKind;
use reconvene::store::{SignInKind, Token};
use reconvene::wire::{Scope, SignIn};

use super::error::{Answer, ApiError};
use super::state::{State, Web};

const UNKNOWN: &str = "the token is unknown or revoked; make one with `reconvene token create`";

fn refuse(message: &str) -> ApiError {
    RefusalKind::Unauthorized.because(message).into()
}

/// The secret in the request, not yet checked.
pub struct Bearer(pub String);

impl<S: Sync> FromRequestParts<S> for Bearer {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Answer<Self> {
        let credentials =
            request.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let (_, secret) = credentials
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or_else(|| refuse("send a token as `Authorization: Bearer TOKEN`"))?;
        Ok(Self(secret.trim().to_owned()))
    }
}

pub struct Caller(pub Token);

impl FromRequestParts<Arc<Web>> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(request: &mut Parts, web: &Arc<Web>) -> Answer<Self> {
        let Bearer(secret) = Bearer::from_request_parts(request, web).await?;
        Self::with(web, &secret).await?.ok_or_else(|| refuse(UNKNOWN))
    }
}

impl Caller {
    pub async fn with(web: &Web, secret: &str) -> anyhow::Result<Option<Self>> {
        match web.store().token_for(secret).await? {
            Some(token) => Ok(Some(Self(token))),
            None => Ok(web.store().token_for_session(secret).await?.map(Self)),
        }
    }

    pub fn require(&self, needed: Scope) -> Answer<()> {
        let Token { name, scope, .. } = &self.0;
        let message = || format!("this needs the scope {needed}, and the token `{name}` has only {scope}");
        if *scope >= needed { Ok(()) } else { Err(RefusalKind::Forbidden.because(message()).into()) }
    }
}

/// Only a token can make a link or a session, so a session cannot prolong itself.
pub async fn make_link(Shared(web): State, Bearer(secret): Bearer) -> Answer<Json<SignIn>> {
    let token = web.store().token_for(&secret).await?.ok_or_else(|| refuse(UNKNOWN))?;
    Ok(Json(web.store().add_sign_in(SignInKind::Link, &token.name).await?))
}

pub async fn sign_in(Shared(web): State, Bearer(secret): Bearer) -> Answer<Json<SignIn>> {
    let name = match web.store().token_for(&secret).await? {
        Some(token) => Some(token.name),
        None => web.store().take_sign_in(SignInKind::Link, &secret).await?,
    };
    let name =
        name.ok_or_else(|| refuse("the token is unknown, or the link is used up; run `reconvene open` for a new one"))?;
    Ok(Json(web.store().add_sign_in(SignInKind::Session, &name).await?))
}

pub async fn sign_out(Shared(web): State, Bearer(secret): Bearer) -> Answer<StatusCode> {
    let ended = web.store().take_sign_in(SignInKind::Session, &secret).await?;
    ended.map(|_| StatusCode::NO_CONTENT).ok_or_else(|| refuse("that is not a sign-in, or it has ended"))
}
