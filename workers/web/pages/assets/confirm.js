// A button with `data-decides` is pressed by a click or by Ctrl-Enter, and never by a key that prose has.

import { notice, one } from "./dom.js";

/** @param {KeyboardEvent} event */
const isConfirmation = ({ key, ctrlKey, metaKey, altKey }) => key === "Enter" && (ctrlKey || metaKey) && !altKey;

/**
 * Whether the browser would press such a button. Enter on a choice presses the one in its form.
 * @param {string} key
 * @param {Element} target
 */
function wouldDecide(key, target) {
  if (target.matches("[data-decides]")) return key === "Enter" || key === " ";
  return key === "Enter" && target.matches("form:has([data-decides]) :is(input, select)");
}

/** @param {HTMLElement} target */
function confirm(target) {
  const form = target.closest("form") ?? one("dialog[open] form");
  if (form instanceof HTMLFormElement) form.requestSubmit();
  else if (target.matches("[data-decides]")) target.click();
}

/** @param {KeyboardEvent} event */
function guard(event) {
  const { key, target } = event;
  if (!(target instanceof HTMLElement)) return;
  const isFirst = event.type === "keydown" && !event.repeat;
  if (isConfirmation(event)) {
    if (target.closest("form, [data-decides]")) event.preventDefault();
    if (isFirst) confirm(target);
  } else if (wouldDecide(key, target)) {
    event.preventDefault();
    if (isFirst) notice("Press Ctrl-Enter to confirm.");
  }
}

// Capturing, so that the Ctrl-Enter with which a comment opens a dialog does not also send that dialog.
document.addEventListener("keydown", guard, { capture: true });
// Space presses a button as it comes up.
document.addEventListener("keyup", guard, { capture: true });
