// What somebody is writing, and where, outlives whatever the server changes.

import { all, one } from "./dom.js";

const FIELDS = "textarea, input, select";

/** The field that has the focus, and those that hold unsent text. */
export function fieldsInUse() {
  return all(FIELDS).filter((field) => field === document.activeElement || (field instanceof HTMLTextAreaElement && field.value));
}

/**
 * A run that can no longer be steered comes without the box. One that is in use is put back.
 * @param {Document} fresh
 */
export function carrySteer(fresh) {
  const form = one("#steer");
  if (!form || one("#steer", fresh) || !fieldsInUse().some((field) => form.contains(field))) return;
  one("#graph", fresh)?.after(form.cloneNode(true));
}

/**
 * If the update replaces the focused choice, its successor gets the focus, or else the text beside it.
 * @param {() => void} update
 */
export function keepingFocus(update) {
  const field = document.activeElement;
  const part = field?.parentElement?.closest("[id]")?.id;
  update();
  if (!field?.matches(FIELDS) || field.isConnected || !part) return;
  const successor = `${field.localName}[name="${field.getAttribute("name")}"]`;
  const within = document.getElementById(part);
  if (within) (one(successor, within) ?? one("textarea", within))?.focus({ preventScroll: true });
}

/**
 * Empties the form of what was sent. What is typed while the server answers stays.
 * @param {HTMLFormElement} form
 * @param {() => Promise<void>} send
 */
export async function clearingOnceSent(form, send) {
  const box = form.querySelector("textarea");
  const sent = box?.value ?? "";
  await send();
  if (!box || box.value === sent) form.reset();
  else if (box.value.startsWith(sent)) box.setRangeText("", 0, sent.length, "preserve");
}
