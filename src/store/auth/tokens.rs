//! API tokens. Only their hashes are stored.

use anyhow::Result;
use diesel::prelude::*;
use diesel_async::RunQueryDsl;
use serde::Serialize;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::run::{Sender, SenderKind, Time};
use crate::store::handle::Store;
use crate::store::tables::tokens;
use crate::support::text::Text;
use crate::wire::Scope;

#[derive(Clone, Debug, Serialize)]
pub struct Token {
    pub name: Text,
    pub scope: Scope,
    pub created_at: Time,
    #[serde(skip)]
    is_stacks_own: bool,
}

impl Token {
    pub fn sender(&self) -> Sender {
        let kind = match self.scope {
            _ if self.is_stacks_own => SenderKind::StackToken,
            Scope::Review => SenderKind::ReviewToken,
            Scope::Read | Scope::Submit => SenderKind::Token,
        };
        Sender { kind, name: self.name.clone() }
    }
}

#[derive(Queryable, Selectable)]
#[diesel(table_name = tokens)]
pub(super) struct TokenRow {
    name: String,
    scope: String,
    created_at: Time,
    is_stacks_own: bool,
}

impl TokenRow {
    pub fn into_token(self) -> Result<Token> {
        let Self { name, scope, created_at, is_stacks_own } = self;
        Ok(Token { name: name.into(), scope: scope.parse()?, created_at, is_stacks_own })
    }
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

    /// Marks the token as the private stack's own. False if there is no such token.
    pub async fn adopt_token(&self, secret: &str) -> Result<bool> {
        let mark =
            diesel::update(tokens::table.filter(tokens::sha256.eq(hash(secret)))).set(tokens::is_stacks_own.eq(true));
        Ok(mark.execute(&mut self.connection().await?).await? == 1)
    }

    pub async fn token_for(&self, secret: &str) -> Result<Option<Token>> {
        let query = tokens::table.filter(tokens::sha256.eq(hash(secret))).select(TokenRow::as_select());
        query.first(&mut self.connection().await?).await.optional()?.map(TokenRow::into_token).transpose()
    }

    pub async fn tokens(&self) -> Result<Vec<Token>> {
        tokens::table
            .order(tokens::name)
            .select(TokenRow::as_select())
            .load(&mut self.connection().await?)
            .await?
            .into_iter()
            .map(TokenRow::into_token)
            .collect()
    }

    /// False if there is no such token.
    pub async fn revoke_token(&self, name: &Text) -> Result<bool> {
        Ok(diesel::delete(tokens::table.find(&**name)).execute(&mut self.connection().await?).await? == 1)
    }
}
