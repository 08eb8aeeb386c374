// The keyboard. A key only opens a decision's dialog; it never decides.

import { startComment } from "./comments.js";
import { all, on, one } from "./dom.js";

/**
 * The one after or before `current`, among those that can be seen.
 * @param {HTMLElement[]} elements
 * @param {Element | null} current
 * @param {number} step
 */
function neighbour(elements, current, step) {
  const seen = elements.filter((element) => element.checkVisibility());
  return seen[Math.max(seen.findIndex((element) => element === current) + step, 0)];
}

/** A character that is no shortcut shows that somebody is writing, unaware that no field has the focus. */
let writingUntil = 0;

on("keydown", "body", (_, event) => {
  const { key, target } = event;
  if (!(target instanceof HTMLElement) || event.altKey) return;
  if (event.ctrlKey || event.metaKey) return;
  if (key === "Escape" || key === "Tab") writingUntil = 0;
  if (target.matches("textarea, select, input:not([type=checkbox], [type=radio])")) return;

  const chosen = target.matches(".lines") ? one(".chosen", target) : null;
  const bound = all("[data-key]").find((element) => element.dataset.key === key);
  const dialog = one("dialog[open]");
  const isStray = key.length === 1 && key !== " " && (dialog || !(bound || key === "j" || key === "k"));
  if (isStray || (event.timeStamp < writingUntil && (key.length === 1 || key === "Enter"))) {
    writingUntil = event.timeStamp + 1000;
    // These would tick a risk, or press whatever has the focus.
    if (key === " " || key === "Enter") event.preventDefault();
    // Its first letter may have opened the dialog, and the Ctrl-Enter that ends it would then decide.
    if (isStray && dialog instanceof HTMLDialogElement && !one("textarea", dialog)) dialog.close();
    return;
  }
  if (dialog) return;

  if (key === "j" || key === "k") {
    const here = target.closest(".file, .entry")?.querySelector("[data-stop]") ?? null;
    const stop = neighbour(all("[data-stop]"), here, key === "j" ? 1 : -1);
    stop?.focus({ preventScroll: true });
    stop?.closest(".file, .entry")?.scrollIntoView({ block: stop.matches("summary") ? "start" : "nearest" });
  } else if (target.matches(".lines") && (key === "ArrowDown" || key === "ArrowUp")) {
    const line = neighbour(all(".line", target), chosen, key === "ArrowDown" ? 1 : -1) ?? chosen;
    chosen?.classList.remove("chosen");
    line?.classList.add("chosen");
    line?.scrollIntoView({ block: "nearest" });
  } else if (chosen && key === "Enter") {
    startComment(chosen);
  } else if (bound) {
    bound instanceof HTMLInputElement ? bound.focus() : bound.click();
  } else {
    return;
  }
  event.preventDefault();
});
