//! Requests that await a coordinator, and receipts for those that have been answered.

use std::time::Duration;

use anyhow::Result;
use diesel::dsl::now;
use diesel::prelude::*;
use diesel::upsert::excluded;
use diesel_async::{AsyncPgConnection, RunQueryDsl};
use serde_json::{Value, from_value};
use uuid::Uuid;

use super::Store;
use super::jobs::ago;
use super::rows::json;
use super::tables::requests;
use crate::run::RunId;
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

#[derive(Insertable)]
#[diesel(table_name = requests)]
struct NewRequest<'a> {
    key: &'a str,
    kind: &'a str,
    run_id: Uuid,
    sender: &'a str,
    body: Option<&'a [u8]>,
    answer: Option<Value>,
}

impl Receipt {
    fn row<'a>(&'a self, body: Option<&'a [u8]>, answer: Option<Value>) -> NewRequest<'a> {
        NewRequest {
            key: &self.key.0,
            kind: self.kind.as_str(),
            run_id: self.run_id.0,
            sender: &self.sender,
            body,
            answer,
        }
    }
}

/// False if the request has an answer already. A rival with the same key waits for this transaction, then sees that.
pub(super) async fn record(connection: &mut AsyncPgConnection, receipt: &Receipt, reply: &Reply) -> Result<bool> {
    let insert = diesel::insert_into(requests::table).values(receipt.row(None, Some(json(reply))));
    let answered = (requests::answer.eq(excluded(requests::answer)), requests::body.eq(excluded(requests::body)));
    let upsert = insert.on_conflict(requests::key).do_update().set(answered);
    let first = diesel::query_dsl::methods::FilterDsl::filter(
        upsert,
        requests::answer.is_null().or::<_, diesel::sql_types::Bool>(!receipt.once),
    );
    Ok(first.execute(connection).await? == 1)
}

impl Store {
    /// Stores a request for a coordinator, unless its key is known. Returns the run of whichever came first.
    pub async fn accept_request(&self, receipt: &Receipt, body: &[u8]) -> Result<RunId> {
        let insert = diesel::insert_into(requests::table).values(receipt.row(Some(body), None));
        let upsert = insert.on_conflict(requests::key).do_update().set(requests::offered_at.eq(now));
        Ok(RunId(upsert.returning(requests::run_id).get_result(&mut self.connection().await?).await?))
    }

    pub async fn awaiting_request(&self, key: &RequestKey) -> Result<Option<Awaiting>> {
        let query = requests::table.find(&key.0).filter(requests::answer.is_null()).select(AWAITING);
        query.first(&mut self.connection().await?).await.optional()?.map(awaiting).transpose()
    }

    pub async fn answer_to(&self, key: &RequestKey) -> Result<Option<Reply>> {
        let query = requests::table.find(&key.0).select(requests::answer);
        let answer: Option<Option<Value>> = query.first(&mut self.connection().await?).await.optional()?;
        Ok(answer.flatten().map(from_value).transpose()?)
    }

    /// Records an answer that changed no run. Returns the request's first answer, which may be a rival's.
    pub async fn settle_request(&self, receipt: &Receipt, reply: Reply) -> Result<Reply> {
        if record(&mut *self.connection().await?, receipt, &reply).await? {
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

    pub async fn forget_request(&self, key: &RequestKey) -> Result<()> {
        diesel::delete(requests::table.find(&key.0)).execute(&mut self.connection().await?).await?;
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
