//! The exchanges and queues, as Reconvene sees them: it receives requests and sends events.

use reconvene::broker::{EVENTS_EXCHANGE, Queue, REQUEST_EXCHANGE};
use reconvene::run::Lane;
use reconvene::wire::RequestKind;

use super::*;

fn on_exchange(name: &str) -> Value {
    json!({ "is": "routingKey", "exchange": { "name": name, "type": "topic", "durable": true } })
}

fn in_queue(queue: Queue) -> Value {
    json!({ "is": "queue", "queue": { "name": queue.name(), "durable": true } })
}

pub fn asyncapi() -> Value {
    let mut c = Components::new(SchemaSettings::draft07());
    let (mut channels, mut operations) = (json!({}), json!({}));
    let mut add = |name: &str, action: &str, address: &str, binding: Value, payload: Value, description: &str| {
        channels[name] = json!({
            "address": address, "description": description,
            "bindings": { "amqp": binding }, "messages": { name: { "payload": payload } },
        });
        operations[name] = json!({ "action": action, "channel": { "$ref": format!("#/channels/{name}") } });
    };
    for &kind in RequestKind::ALL {
        let payload = match kind {
            RequestKind::Run => c.sent_with::<Plan>("repo"),
            RequestKind::Signal => c.sent_with::<Signal>("run_id"),
            RequestKind::Steer => c.sent_with::<Steer>("run_id"),
            RequestKind::Review => c.sent_with::<Review>("run_id"),
        };
        let description = format!("Routed to the queue {}.", Queue::Requests(kind).name());
        add(kind.as_str(), "receive", kind.as_str(), on_exchange(REQUEST_EXCHANGE), payload, &description);
    }
    let description = "Every event, at least once. Order them by `sequence`.";
    add("event", "send", "{type}", on_exchange(EVENTS_EXCHANGE), c.read::<Event>(), description);
    let (rejected, description) = (Queue::Rejected, "What was refused, with the reason.");
    add("rejection", "send", &rejected.name(), in_queue(rejected), c.read::<Rejection>(), description);
    for &lane in Lane::ALL {
        let (queue, description) = (Queue::Jobs(lane), "For workers only. Its depth is its backlog.");
        add(&format!("{lane}_job"), "send", &queue.name(), in_queue(queue), c.read::<JobMessage>(), description);
    }

    channels["event"]["parameters"] = json!({ "type": { "description": "The event's type." } });
    channels["reply"] = json!({
        "address": null, "description": "The queue that a request names in `reply_to`.",
        "messages": { "reply": { "payload": c.read::<Reply>() } },
    });
    for kind in RequestKind::ALL {
        let address = json!({ "location": "$message.header#/reply_to" });
        operations[kind.as_str()]["reply"] = json!({ "address": address, "channel": { "$ref": "#/channels/reply" } });
    }
    json!({
        "asyncapi": "3.0.0",
        "info": { "title": "Reconvene", "version": env!("CARGO_PKG_VERSION") },
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": operations,
        "components": { "schemas": c.schemas() },
    })
}
