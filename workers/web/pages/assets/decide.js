// Approving, declining, requesting changes and steering. Each decision names the tree that the page shows.

import { asFeedback, comments, forgetComments, placeOf, remove } from "./comments.js";
import { all, facts, make, notice, on, one, onSubmit, reason } from "./dom.js";
import { isStale, refresh, show } from "./page.js";
import { call, parse } from "./session.js";
import { clearingOnceSent } from "./writing.js";

/**
 * @param {string} route
 * @param {object} body
 */
export async function send(route, body) {
  const response = await call(`/api/runs/${facts().run}/${route}`, { body });
  if (response.status === 202) notice("It is stored, and will be applied when a coordinator answers.");
  all("dialog").forEach((dialog) => /** @type {HTMLDialogElement} */ (dialog).close());
}

/** What follows from the person's own decision is shown without asking. */
export function showWhatFollows() {
  history.replaceState(null, "", location.pathname);
  scrollTo(0, 0);
  return show();
}

/**
 * The round is named only when an earlier one was chosen, so that a card which has been replaced is refused.
 * @param {object} decision
 */
async function decide(decision) {
  if (isStale()) throw new Error("This card is no longer open.");
  const { tree, round } = facts();
  await send("assembly/review", { ...decision, tree_hash: tree, round: round ? Number(round) : undefined });
  forgetComments();
  await showWhatFollows();
}

/** @param {FormData} fields */
function changesWanted(fields) {
  const feedback = [String(fields.get("feedback")).trim(), ...comments().map(asFeedback)].filter(Boolean).join("\n\n");
  const files = Array.from(new Set(comments().map(({ path }) => path)));
  const target_files = files.length ? files : undefined;
  return { request_changes: true, feedback, target_files, subtask_ids: fields.getAll("subtask") };
}

let forecasts = 0;

async function forecast() {
  const [form, turn] = [one("#requesting[open] form"), ++forecasts];
  if (!(form instanceof HTMLFormElement)) return;
  const listed = comments().map((comment) => {
    const button = make("button", { type: "button", className: "link danger", onclick: () => remove(comment) }, "Delete");
    return make("li", {}, make("code", {}, placeOf(comment)), button, make("p", { className: "prose" }, comment.text));
  });
  one("#comments")?.replaceChildren(...listed);
  // Who is sent back does not depend on the words.
  const body = { ...changesWanted(new FormData(form)), feedback: "…", tree_hash: facts().tree };
  const asked = call(`/runs/${facts().run}/forecast`, { body }).then(parse);
  const told = await asked.then((page) => Array.from(page.body.childNodes), (error) => [reason(error)]);
  if (turn === forecasts) one("#forecast")?.replaceChildren(...told);
}

function updateButtons() {
  const hasOpenRisk = one('[name="risk"]:not(:checked)') !== null;
  for (const button of all("#decision button")) {
    button.toggleAttribute("disabled", isStale() || (button.id === "approve" && hasOpenRisk));
  }
  one("#request-changes .count")?.replaceChildren(String(comments().length || ""));
  one("#unsent")?.toggleAttribute("hidden", comments().length === 0);
}

onSubmit("approve", (fields) => {
  const accept_risks = all('[name="risk"]:checked').map((box) => box.getAttribute("value"));
  return decide({ approved: true, accept_risks, deliver: fields.get("deliver") });
});
onSubmit("decline", (fields) => decide({ declined: true, feedback: fields.get("feedback") || undefined }));
onSubmit("request-changes", (fields) => decide(changesWanted(fields)));
onSubmit("steer", async (fields, form) => {
  const [instruction, subtask_id] = ["instruction", "subtask"].map((name) => fields.get(name) || undefined);
  await clearingOnceSent(form, () => send("steer", { kind: fields.get("kind"), instruction, subtask_id }));
  await refresh();
});
on("click", '[data-do="retry"]', () => send("steer", { kind: "retry" }).then(showWhatFollows));
on("click", '[data-do="preview"]', async () => {
  const { run, round } = facts();
  await call(`/api/runs/${run}/preview${round ? `?round=${round}` : ""}`, { method: "POST" });
  await refresh();
});
on("click", '[data-do="stop-preview"]', () => call(`/api/runs/${facts().run}/preview`, { method: "DELETE" }).then(() => refresh()));

on("click", "[data-opens]", (button) => {
  const dialog = one(`#${button.dataset.opens}`);
  if (dialog instanceof HTMLDialogElement) dialog.showModal();
  one("#forecast")?.replaceChildren();
  return forecast();
});
on("click", '[data-do="close"]', (button) => button.closest("dialog")?.close());
on("change", '#requesting [name="subtask"]', forecast);
on("change", '[name="risk"]', updateButtons);
document.addEventListener("shown", updateButtons);
document.addEventListener("commented", updateButtons);
document.addEventListener("commented", forecast);
