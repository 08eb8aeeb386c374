#!/usr/bin/env node
// Submits a plan, follows its events, and approves it if every gate passed.
//
//     npm install amqplib@2    # on Node.js 26 or later
//     RECONVENE_AMQP_URL=amqp://... node publish.js plan.json

// @ts-check
const { randomUUID } = require("node:crypto");
const { readFileSync } = require("node:fs");
const amqp = require("amqplib");

/** @type {(problem: string) => never} */
function fail(problem) {
  console.error(problem);
  process.exit(1);
}

/** @returns {Promise<void>} */
async function main() {
  const address = process.env.RECONVENE_AMQP_URL ?? fail("set RECONVENE_AMQP_URL");
  const connection = await amqp.connect(address);
  const channel = await connection.createConfirmChannel();

  // One queue gets the events and the replies. It is bound first, so that no event is missed.
  const { queue: inbox } = await channel.assertQueue("", { exclusive: true });
  await channel.bindQueue(inbox, "reconvene.events", "#");
  const runId = randomUUID();

  /** @type {(key: string, body: object) => Promise<void>} */
  const send = (key, body) => {
    // The broker checks userId, and Reconvene records it as the reviewer.
    const properties = { replyTo: inbox, userId: decodeURIComponent(new URL(address).username), persistent: true };
    channel.publish("reconvene", key, Buffer.from(JSON.stringify({ ...body, run_id: runId })), properties);
    return channel.waitForConfirms();
  };

  /** @type {(delivery: import("amqplib").ConsumeMessage | null) => Promise<void>} */
  const hear = async (delivery) => {
    const message = JSON.parse(delivery?.content.toString() ?? fail("the queue was deleted"));
    if (message.status === "refused") fail(`refused: ${message.message}`);
    if (message.runId !== runId) return;
    const { sequence, type, payload } = message;
    console.log(sequence, type);
    if (type === "coordinator.assembly_review_requested") {
      if (payload.reason !== "gates_passed") fail(`${runId} needs a person: ${payload.reason}`);
      // An event can come twice. With an id, so can the approval.
      await send("review", { id: `card-${sequence}`, approved: true, tree_hash: payload.treeHash });
    } else if (type === "coordinator.assembly_declined" || type === "coordinator.stopped") {
      fail(`${runId} was ended by a person`);
    } else if (type === "coordinator.assembly_completed") {
      console.log("delivered as", payload.commitHash);
      await connection.close();
    }
  };
  await channel.consume(inbox, hear, { noAck: true });
  await send("run", JSON.parse(new TextDecoder().decode(readFileSync(process.argv[2]))));
}

main().catch((error) => fail(error.message));
