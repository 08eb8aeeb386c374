//! Requests that await a coordinator, and receipts for those that have been answered.

use std::time::Duration;

use anyhow::Result;
use diesel::dsl::{exists, now};
use diesel::prelude::*;
use diesel::sql_types::Bool;
use diesel_async::{AsyncPgConnection, RunQueryDsl};
use serde_json::{Value, from_value};
use uuid::Uuid;

use crate::run::{RunId, Sender, SenderKind};
use crate::store::columns::{ago, json};
use crate::store::handle::Store;
use crate::store::tables::requests;
use crate::wire::{Receipt, Reply, RequestKey, RequestKind};

/// A request that came over HTTP and has no answer yet.
pub struct Awaiting {
    pub receipt: Receipt,
    pub body: Vec<u8>,
}

#[derive(Insertable, Queryable, Selectable)]
#[diesel(table_name = requests, treat_none_as_default_value = false)]
struct ReceiptRow {
    key: String,
    fingerprint: Option<String>,
    kind: String,
    run_id: Uuid,
    sender: String,
    sender_kind: String,
}

impl ReceiptRow {
    fn new(receipt: &Receipt) -> Self {
        Self {
            key: receipt.key.0.clone(),
            fingerprint: receipt.fingerprint.clone().map(|fingerprint| fingerprint.0),
            kind: receipt.kind.to_string(),
            run_id: receipt.run_id.0,
            sender: receipt.sender.name.to_string(),
            sender_kind: receipt.sender.kind.to_string(),
        }
    }

    fn into_receipt(self) -> Result<Receipt> {
        Ok(Receipt {
            key: RequestKey(self.key),
            fingerprint: self.fingerprint.map(RequestKey),
            kind: self.kind.parse()?,
            run_id: RunId(self.run_id),
            sender: Sender { kind: self.sender_kind.parse()?, name: self.sender.into() },
            once: true,
        })
    }
}

/// The answer that the request has had: under its own key, or when it came whole by the other transport.
pub(crate) async fn first_answer(connection: &mut AsyncPgConnection, receipt: &Receipt) -> Result<Option<Reply>> {
    if !receipt.once {
        return Ok(None);
    }
    let came_by_broker = requests::sender_kind.eq(SenderKind::BrokerUser.as_str());
    let is_twin = requests::fingerprint
        .eq(receipt.fingerprint.as_ref().map(|fingerprint| &fingerprint.0))
        .and(came_by_broker.ne(receipt.sender.kind == SenderKind::BrokerUser));
    let answered = requests::answer.is_not_null().and(requests::key.eq(&receipt.key.0).or(is_twin));
    let query = requests::table.filter(answered).select(requests::answer.assume_not_null());
    Ok(query.first::<Value>(connection).await.optional()?.map(from_value).transpose()?)
}

/// False if the request has an answer already. A rival with the same key waits for this transaction, and then sees it.
pub(crate) async fn record_answer(
    connection: &mut AsyncPgConnection,
    receipt: &Receipt,
    reply: &Reply,
) -> Result<bool> {
    let answer = requests::answer.eq(json(reply));
    let insert = diesel::insert_into(requests::table).values((ReceiptRow::new(receipt), answer.clone()));
    let answered = (answer, requests::body.eq(None::<&[u8]>), requests::offered_at.eq(now));
    let may_answer = requests::answer.is_null().or((!receipt.once).into_sql::<Bool>());
    let upsert = diesel::query_dsl::methods::FilterDsl::filter(
        insert.on_conflict(requests::key).do_update().set(answered),
        may_answer,
    );
    Ok(upsert.execute(connection).await? == 1)
}

impl Store {
    /// Stores a request for a coordinator, unless its key is known. Returns the run of whichever came first.
    pub async fn accept_request(&self, receipt: &Receipt, body: &[u8]) -> Result<RunId> {
        let insert = diesel::insert_into(requests::table).values((ReceiptRow::new(receipt), requests::body.eq(body)));
        let upsert = insert.on_conflict(requests::key).do_update().set(requests::offered_at.eq(now));
        Ok(RunId(upsert.returning(requests::run_id).get_result(&mut self.connection().await?).await?))
    }

    pub async fn awaiting_request(&self, key: &RequestKey) -> Result<Option<Awaiting>> {
        let query = requests::table.find(&key.0).filter(requests::answer.is_null());
        let query = query.select((ReceiptRow::as_select(), requests::body.assume_not_null()));
        let row: Option<(ReceiptRow, Vec<u8>)> = query.first(&mut self.connection().await?).await.optional()?;
        row.map(|(row, body)| Ok(Awaiting { receipt: row.into_receipt()?, body })).transpose()
    }

    /// Whether a run was accepted over HTTP, and no coordinator has created it yet.
    pub async fn awaits_creation(&self, run: RunId) -> Result<bool> {
        let is_for_it = requests::run_id.eq(run.0).and(requests::kind.eq(RequestKind::Run.as_str()));
        let awaiting = requests::table.filter(requests::answer.is_null().and(is_for_it));
        Ok(diesel::select(exists(awaiting)).get_result(&mut self.connection().await?).await?)
    }

    pub async fn answer_to(&self, key: &RequestKey) -> Result<Option<Reply>> {
        let query = requests::table.find(&key.0).select(requests::answer);
        let answer: Option<Option<Value>> = query.first(&mut self.connection().await?).await.optional()?;
        Ok(answer.flatten().map(from_value).transpose()?)
    }

    /// Records an answer that changed no run. Returns the request's first answer, which may be a rival's.
    pub async fn settle_request(&self, receipt: &Receipt, reply: Reply) -> Result<Reply> {
        if record_answer(&mut *self.connection().await?, receipt, &reply).await? {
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
