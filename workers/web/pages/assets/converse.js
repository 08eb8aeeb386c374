// Answering an author, dismissing a finding, and changing or starting the plan.

import { send, showWhatFollows } from "./decide.js";
import { all, facts, onSubmit } from "./dom.js";
import { isStale, refresh, show } from "./page.js";
import { clearingOnceSent } from "./writing.js";

/**
 * A card may close because of it. What follows is then shown at once, with whatever else is being written.
 * @param {HTMLFormElement} form
 * @param {object} steer
 */
async function say(form, steer) {
  await clearingOnceSent(form, () => send("steer", steer));
  await (facts().card ? show() : refresh());
}

/** @param {FormData} fields */
function filled(fields) {
  const [subtask_id, instruction, title] = ["subtask", "instruction", "title"].map((name) => String(fields.get(name) ?? "").trim() || undefined);
  return { subtask_id, instruction, title };
}

onSubmit("answer", (fields, form) => say(form, { kind: "answer", ...filled(fields) }));
onSubmit("add", (fields, form) => say(form, { kind: "add", ...filled(fields), depends_on: fields.getAll("depends_on") }));
onSubmit("drop", (fields, form) => say(form, { kind: "drop", ...filled(fields) }));
onSubmit("dismiss", (fields, form) => say(form, { kind: "dismiss", ...filled(fields), finding: Number(fields.get("finding")) }));
onSubmit("start", async (fields) => {
  if (isStale()) throw new Error("This card is no longer open.");
  const [titles, prompts] = [fields.getAll("title"), fields.getAll("prompt")];
  const subtasks = all("[data-planned]").map(({ dataset }, place) => {
    return { ...JSON.parse(dataset.planned ?? ""), title: titles[place] || undefined, prompt: prompts[place] };
  });
  await send("steer", { kind: "start", subtasks });
  await showWhatFollows();
});
