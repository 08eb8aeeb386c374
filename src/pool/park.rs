//! Putting a refused message where an operator can read why.

use anyhow::Result;

use super::Pool;
use crate::broker::Outgoing;
use crate::plan::{self, Format, without_passwords};
use crate::run::Refusal;
use crate::wire::Rejection;

/// Escaping can make a body six times as long, and RabbitMQ 4 takes no message over 16 MiB.
const ESCAPED_BYTES: usize = 12 << 20;

/// The console shows no more than 50,000 bytes of a message.
const REPLAYED_BYTES: usize = 16 << 10;

impl Pool {
    /// Returns once the broker has confirmed the copy, so the original can be acknowledged.
    pub(super) async fn park(&self, refusal: &Refusal, routing_key: &str, body: &[u8]) -> Result<()> {
        tracing::info!(routing_key, error = %refusal.error, "rejected a message: {}", refusal.message.headline(200));
        metrics::counter!("reconvene_rejected_messages_total").increment(1);
        let body = without_passwords(&String::from_utf8_lossy(body)).into_bytes();
        let mut room = ESCAPED_BYTES;
        let fitting = body.iter().take_while(|&&byte| {
            room = room.saturating_sub(if byte < b' ' {
                6
            } else if byte.is_ascii() {
                2
            } else {
                3
            });
            room > 0
        });
        let rejection = Rejection {
            json: (body.len() <= REPLAYED_BYTES).then(|| plan::parse(&body, Format::Json).ok()).flatten(),
            error: refusal.error,
            reason: refusal.message.clone(),
            routing_key: routing_key.into(),
            rejected_at: chrono::Utc::now(),
            body: String::from_utf8_lossy(&body[..fitting.count()]).into_owned(),
        };
        self.publisher.deliver(Outgoing::rejection(&rejection)).await
    }
}
