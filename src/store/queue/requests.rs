//! Requests that await a coordinator, and receipts for those that have been answered.

use std::time::Duration;

use anyhow::Result;
use diesel::dsl::now;
use diesel::prelude::*;
use diesel_async::{AsyncPgConnection, RunQueryDsl};
use serde::Serialize;
use serde_json::{Value, from_value};
use uuid::Uuid;

use super::jobs::ago;
use crate::run::RunId;
use crate::store::Store;
use crate::store::connection::prepared::prepared;
use crate::store::runs::changes::written;
use crate::store::tables::requests;
use crate::text::Text;
use crate::wire::{Reply, RequestKey, RequestKind};

#[derive(Clone, Debug)]
pub struct Receipt {
    pub key: RequestKey,
    pub kind: RequestKind,
    pub run_id: RunId,
    pub sender: Text,
    /// False for a first delivery of a message with no id: an earlier one with the same body was another request.
    pub once: bool,
}

/// A request that came over HTTP and has no answer yet.
pub struct Awaiting {
    pub receipt: Receipt,
    pub body: Vec<u8>,
}

type AwaitingRow = (String, String, Uuid, String, Option<Vec<u8>>);
const AWAITING: (requests::key, requests::kind, requests::run_id, requests::sender, requests::body) =
    (requests::key, requests::kind, requests::run_id, requests::sender, requests::body);

fn awaiting((key, kind, run_id, sender, body): AwaitingRow) -> Result<Awaiting> {
    let receipt =
        Receipt { key: RequestKey(key), kind: kind.parse()?, run_id: RunId(run_id), sender: sender.into(), once: true };
    Ok(Awaiting { receipt, body: body.unwrap_or_default() })
}

#[derive(Serialize)]
pub(crate) struct ReceiptRow<'a> {
    key: &'a str,
    kind: RequestKind,
    run_id: RunId,
    sender: &'a str,
    once: bool,
    answer: &'a Reply,
}

impl<'a> ReceiptRow<'a> {
    pub fn new(Receipt { key, kind, run_id, sender, once }: &'a Receipt, answer: &'a Reply) -> Self {
        Self { key: &key.0, kind: *kind, run_id: *run_id, sender, once: *once, answer }
    }
}

/// Two parts of a statement. `receipts` is the JSON array `rows`. `answered` stores those that meet `condition`, and has
/// the keys of those that had no answer yet. A rival with the same key waits for this transaction, and then sees it.
pub(crate) fn first_answers(rows: &str, condition: &str) -> String {
    format!(
        "receipts AS (SELECT * FROM jsonb_to_recordset({rows}) \
            AS (key text, kind text, run_id uuid, sender text, once boolean, answer jsonb)), \
         answered AS (INSERT INTO requests (key, kind, run_id, sender, answer) \
            SELECT key, kind, run_id, sender, answer FROM receipts WHERE {condition} ORDER BY key \
            ON CONFLICT (key) DO UPDATE SET answer = excluded.answer, body = NULL, offered_at = now() \
            WHERE requests.answer IS NULL OR requests.key = ANY (ARRAY(SELECT key FROM receipts WHERE NOT once)) \
            RETURNING key)"
    )
}

pub(crate) async fn answer_to(connection: &mut AsyncPgConnection, key: &RequestKey) -> Result<Option<Reply>> {
    let query = requests::table.find(&key.0).select(requests::answer);
    let answer: Option<Option<Value>> = query.first(connection).await.optional()?;
    Ok(answer.flatten().map(from_value).transpose()?)
}

impl Store {
    /// Stores a request for a coordinator, unless its key is known. Returns the run of whichever came first.
    pub async fn accept_request(&self, receipt: &Receipt, body: &[u8]) -> Result<RunId> {
        let insert = diesel::insert_into(requests::table).values((
            requests::key.eq(&receipt.key.0),
            requests::kind.eq(receipt.kind.as_str()),
            requests::run_id.eq(receipt.run_id.0),
            requests::sender.eq(&*receipt.sender),
            requests::body.eq(body),
        ));
        let upsert = insert.on_conflict(requests::key).do_update().set(requests::offered_at.eq(now));
        Ok(RunId(upsert.returning(requests::run_id).get_result(&mut self.connection().await?).await?))
    }

    pub async fn awaiting_request(&self, key: &RequestKey) -> Result<Option<Awaiting>> {
        let query = requests::table.find(&key.0).filter(requests::answer.is_null()).select(AWAITING);
        query.first(&mut self.connection().await?).await.optional()?.map(awaiting).transpose()
    }

    /// Whether a run was accepted over HTTP, and no coordinator has created it yet.
    pub async fn awaits_creation(&self, run: RunId) -> Result<bool> {
        let is_for_it = requests::run_id.eq(run.0).and(requests::kind.eq(RequestKind::Run.as_str()));
        let awaiting = requests::table.filter(requests::answer.is_null().and(is_for_it));
        Ok(diesel::select(diesel::dsl::exists(awaiting)).get_result(&mut self.connection().await?).await?)
    }

    pub async fn answer_to(&self, key: &RequestKey) -> Result<Option<Reply>> {
        answer_to(&mut *self.connection().await?, key).await
    }

    /// Records an answer that changed no run. Returns the request's first answer, which may be a rival's.
    pub async fn settle_request(&self, receipt: &Receipt, reply: Reply) -> Result<Reply> {
        let sql = format!("WITH {} SELECT EXISTS (SELECT FROM answered)", first_answers("$1::jsonb", "true"));
        let is_first = prepared::<diesel::sql_types::Bool>(sql, [written(&[ReceiptRow::new(receipt, &reply)])]);
        if is_first.get_result(&mut self.connection().await?).await? {
            return Ok(reply);
        }
        Ok(self.answer_to(&receipt.key).await?.unwrap_or(reply))
    }

    /// Notes that the sender has stopped waiting. Returns the answer, if it has come after all.
    pub async fn defer_request(&self, key: &RequestKey) -> Result<Option<Reply>> {
        let update =
            diesel::update(requests::table.find(&key.0)).set(requests::deferred.eq(requests::answer.is_null()));
        let answer: Option<Value> =
            update.returning(requests::answer).get_result(&mut self.connection().await?).await?;
        Ok(answer.map(from_value).transpose()?)
    }

    pub async fn was_deferred(&self, key: &RequestKey) -> Result<bool> {
        Ok(requests::table.find(&key.0).select(requests::deferred).first(&mut self.connection().await?).await?)
    }

    /// Unless it has been answered again within `age`.
    pub async fn forget_request(&self, key: &RequestKey, age: Duration) -> Result<()> {
        diesel::delete(requests::table.find(&key.0).filter(requests::offered_at.le(ago(age))))
            .execute(&mut self.connection().await?)
            .await?;
        Ok(())
    }

    /// The requests whose message may have been lost. Each is handed out once per `age`.
    pub async fn overdue_requests(&self, age: Duration) -> Result<Vec<(RequestKind, RequestKey)>> {
        let overdue = requests::table.filter(requests::answer.is_null().and(requests::offered_at.lt(ago(age))));
        let update =
            diesel::update(overdue).set(requests::offered_at.eq(now)).returning((requests::kind, requests::key));
        let rows: Vec<(String, String)> = update.load(&mut self.connection().await?).await?;
        rows.into_iter().map(|(kind, key)| Ok((kind.parse()?, RequestKey(key)))).collect()
    }
}
