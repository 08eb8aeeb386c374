// Comments on lines and files. They wait in the browser until they are sent, together, as a request for changes.

import { all, facts, make, on, one } from "./dom.js";

/**
 * `line` is empty for a whole file. A removed line's number counts in the tree that was compared with.
 * @typedef {{ path: string, side: "old" | "new", line: string, code: string, text: string }} Comment
 */

const storageKey = () => `comments ${facts().run} ${facts().tree}`;

/** @returns {Comment[]} */
export const comments = () => JSON.parse(localStorage.getItem(storageKey()) ?? "[]");

export const forgetComments = () => localStorage.removeItem(storageKey());

/** @param {Comment} comment */
export const placeOf = ({ path, side, line }) => (line ? `${path}:${line}${side === "old" ? " (removed)" : ""}` : path);

/** @param {Comment} comment */
export function asFeedback(comment) {
  return [placeOf(comment), comment.code && `> ${comment.code}`, comment.text].filter(Boolean).join("\n");
}

/**
 * Keeps the comment in the place of an earlier one. A blank one is deleted.
 * @param {Comment} comment
 */
export function keep(comment) {
  const kept = comments();
  const at = kept.findIndex((other) => placeOf(other) === placeOf(comment));
  kept.splice(at < 0 ? kept.length : at, 1, ...(comment.text.trim() ? [comment] : []));
  kept.length ? localStorage.setItem(storageKey(), JSON.stringify(kept)) : forgetComments();
  document.dispatchEvent(new Event("commented"));
}

/** @param {Comment} comment */
export function remove(comment) {
  keep({ ...comment, text: "" });
  all(".note").find((box) => box.dataset.place === placeOf(comment))?.remove();
}

/**
 * The comment's box, below its line or at the top of its file. It is made if it is not there.
 * @param {Comment} comment
 * @param {HTMLElement} file
 * @param {Element | null} row
 */
function boxFor(comment, file, row) {
  const before = row ?? one("summary", file);
  if (before?.nextElementSibling?.matches(".note")) return before.nextElementSibling;
  const label = `Comment on ${placeOf(comment)}`;
  const field = make("textarea", { value: comment.text, rows: 2, ariaLabel: label, placeholder: label });
  const box = make("div", { className: "note" }, field);
  box.dataset.place = placeOf(comment);
  field.oninput = () => keep({ ...comment, text: field.value });
  field.onkeydown = ({ key, ctrlKey, metaKey }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) one("#request-changes")?.click();
    if (key !== "Escape") return;
    one(".lines", file)?.focus({ preventScroll: true });
    if (!field.value.trim()) box.remove();
  };
  const send = make("button", { className: "link" }, "Request changes…");
  send.dataset.opens = "requesting";
  box.append(make("p", {}, send, make("button", { className: "link danger", onclick: () => remove(comment) }, "Delete")));
  before?.after(box);
  return box;
}

/** @param {HTMLElement} within A line, or anything else in a file. */
export function startComment(within) {
  const [file, row] = [within.closest("details.file"), within.closest(".line")];
  if (!(file instanceof HTMLDetailsElement)) return;
  const { old, new: now } = row ? { ...one("[data-old]", row)?.dataset, ...one("[data-new]", row)?.dataset } : {};
  const words = Array.from(row?.lastChild?.childNodes ?? []).filter((node) => node.nodeName !== "SMALL");
  const code = words.map((node) => node.textContent).join("").trim().slice(0, 200);
  file.open = true;
  const side = old && !now ? "old" : "new";
  one("textarea", boxFor({ path: file.dataset.path ?? "", side, line: now ?? old ?? "", code, text: "" }, file, row))?.focus();
}

function restore() {
  if (!("comments" in facts())) return;
  const files = new Map(all(".file").map((file) => [file.dataset.path, file]));
  for (const comment of comments()) {
    const file = files.get(comment.path);
    const kind = comment.side === "old" ? ".removed" : ".line";
    const row = file && comment.line ? one(`${kind} > [data-${comment.side}="${comment.line}"]`, file)?.parentElement : null;
    if (file && (row || !comment.line)) boxFor(comment, file, row ?? null);
  }
}

document.addEventListener("shown", restore);
on("click", "[data-comments] .line > i", startComment);
on("click", '[data-do="comment"]', startComment);
