//! API tokens. Only their hashes are stored.

use anyhow::Result;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde::Serialize;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::run::Time;
use crate::store::Store;
use crate::store::tables::tokens;
use crate::text::Text;
use crate::wire::Scope;

#[derive(Clone, Debug, Serialize)]
pub struct Token {
    pub name: Text,
    pub scope: Scope,
    pub created_at: Time,
}

pub(crate) const COLUMNS: (tokens::name, tokens::scope, tokens::created_at) =
    (tokens::name, tokens::scope, tokens::created_at);

pub(crate) fn token((name, scope, created_at): (String, String, Time)) -> Result<Token> {
    Ok(Token { name: name.into(), scope: scope.parse()?, created_at })
}

/// 122 bits from the system's generator, in a form that needs no escaping in an address.
pub fn new_secret() -> String {
    Uuid::new_v4().simple().to_string()
}

pub(crate) fn hash(secret: &str) -> Vec<u8> {
    Sha256::digest(secret).to_vec()
}

impl Store {
    /// False if the name or the secret is taken.
    pub async fn add_token(&self, name: &Text, scope: Scope, secret: &str) -> Result<bool> {
        let row = (tokens::name.eq(&**name), tokens::scope.eq(scope.as_str()), tokens::sha256.eq(hash(secret)));
        let insert = diesel::insert_into(tokens::table).values(row).on_conflict_do_nothing();
        Ok(insert.execute(&mut self.connection().await?).await? == 1)
    }

    pub async fn token_for(&self, secret: &str) -> Result<Option<Token>> {
        let query = tokens::table.filter(tokens::sha256.eq(hash(secret))).select(COLUMNS);
        query.first(&mut self.connection().await?).await.optional()?.map(token).transpose()
    }

    pub async fn tokens(&self) -> Result<Vec<Token>> {
        tokens::table
            .order(tokens::name)
            .select(COLUMNS)
            .load(&mut self.connection().await?)
            .await?
            .into_iter()
            .map(token)
            .collect()
    }

    /// False if there is no such token.
    pub async fn revoke_token(&self, name: &Text) -> Result<bool> {
        Ok(diesel::delete(tokens::table.find(&**name)).execute(&mut self.connection().await?).await? == 1)
    }
}
