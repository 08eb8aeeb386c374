#!/usr/bin/env python3
"""Submits a plan, follows its events, and approves it if every gate passed.

    pip install pika
    RECONVENE_AMQP_URL=amqp://... python3 publish.py plan.json
"""

import json
import os
import sys
import uuid
from typing import Any
from urllib.parse import unquote, urlsplit

import pika

address: str = os.environ["RECONVENE_AMQP_URL"]
user: str = unquote(urlsplit(address).username or "guest")
channel = pika.BlockingConnection(pika.URLParameters(address)).channel()
channel.confirm_delivery()

# One queue gets the events and the replies. It is bound first, so that no event is missed.
inbox = str(channel.queue_declare("", exclusive=True).method.queue)
channel.queue_bind(inbox, "reconvene.events", "#")
run_id = str(uuid.uuid4())


def send(key: str, body: dict[str, Any]) -> None:
    # The broker checks user_id, and Reconvene records it as the reviewer.
    properties = pika.BasicProperties(reply_to=inbox, user_id=user, delivery_mode=2)
    channel.basic_publish("reconvene", key, json.dumps({**body, "run_id": run_id}), properties)


with open(sys.argv[1], "rb") as plan:
    send("run", json.load(plan))

for _method, _properties, body in channel.consume(inbox, auto_ack=True):
    message: dict[str, Any] = json.loads(body)
    if message.get("status") == "refused":
        sys.exit(f"refused: {message['message']}")
    if message.get("runId") != run_id:
        continue
    print(message["sequence"], message["type"], flush=True)
    payload: dict[str, Any] = message["payload"]
    if message["type"] == "coordinator.assembly_review_requested":
        if payload["reason"] != "gates_passed":
            sys.exit(f"{run_id} needs a person: {payload['reason']}")
        # An event can come twice. With an id, so can the approval.
        send("review", {"id": f"card-{message['sequence']}", "approved": True, "tree_hash": payload["treeHash"]})
    elif message["type"] in ("coordinator.assembly_declined", "coordinator.stopped"):
        sys.exit(f"{run_id} was ended by a person")
    elif message["type"] == "coordinator.assembly_completed":
        print("delivered as", payload["commitHash"])
        break
channel.connection.close()
