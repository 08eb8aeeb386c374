//! Browsers' sign-ins. Each stands for a token, expires, and ends when that token is revoked. Only hashes are stored.

use anyhow::Result;
use chrono::{Duration, Utc};
use diesel::prelude::*;
use diesel_async::RunQueryDsl;

use super::tokens::{Token, TokenRow, hash, new_secret};
use crate::store::handle::Store;
use crate::store::tables::{sign_ins, tokens};
use crate::support::keyword::keywords;
use crate::support::text::Text;
use crate::wire::SignIn;

keywords! {
    pub enum SignInKind {
        /// It travels in an address, so all that it can do is to be exchanged for a session, once and soon.
        Link = "link",
        Session = "session",
    }
}

#[diesel::dsl::auto_type(no_type_alias)]
fn live(kind: SignInKind, secret: &str) -> _ {
    let (sha256, kind): (Vec<u8>, &'static str) = (hash(secret), kind.as_str());
    sign_ins::table.find(sha256).filter(sign_ins::kind.eq(kind).and(sign_ins::expires_at.gt(diesel::dsl::now)))
}

impl Store {
    pub async fn add_sign_in(&self, kind: SignInKind, token: &Text) -> Result<SignIn> {
        let life = match kind {
            SignInKind::Link => Duration::minutes(5),
            SignInKind::Session => Duration::days(30),
        };
        let (made, mut connection) =
            (SignIn { secret: new_secret(), expires_at: Utc::now() + life }, self.connection().await?);
        diesel::delete(sign_ins::table.filter(sign_ins::expires_at.lt(diesel::dsl::now)))
            .execute(&mut connection)
            .await?;
        let row = (
            sign_ins::sha256.eq(hash(&made.secret)),
            sign_ins::kind.eq(kind.as_str()),
            sign_ins::token.eq(&**token),
            sign_ins::expires_at.eq(made.expires_at),
        );
        diesel::insert_into(sign_ins::table).values(row).execute(&mut connection).await?;
        Ok(made)
    }

    pub async fn token_for_session(&self, secret: &str) -> Result<Option<Token>> {
        let name = live(SignInKind::Session, secret).select(sign_ins::token);
        let query = tokens::table.filter(tokens::name.eq_any(name)).select(TokenRow::as_select());
        query.first(&mut self.connection().await?).await.optional()?.map(TokenRow::into_token).transpose()
    }

    /// Ends it, and returns its token's name. Of two callers with one secret, only one gets the name.
    pub async fn take_sign_in(&self, kind: SignInKind, secret: &str) -> Result<Option<Text>> {
        let take = diesel::delete(live(kind, secret)).returning(sign_ins::token);
        Ok(take.get_result::<String>(&mut self.connection().await?).await.optional()?.map(Text::from))
    }
}
