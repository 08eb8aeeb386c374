// What is fetched only when somebody looks: the rest of a diff or of the timeline, and logs.

import { all, facts, make, one, pause, reason } from "./dom.js";
import { localise } from "./page.js";
import { call, parse } from "./session.js";

/** One at a time, so that each piece has pushed the later ones out of view before those are asked for. */
let queue = Promise.resolve();
const MARGIN = 800;

const nearView = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      nearView.unobserve(target);
      queue = queue.then(() => fill(/** @type {HTMLElement} */ (target)));
    }
  },
  { rootMargin: `${MARGIN}px` },
);

/** @param {HTMLElement} place */
async function fill(place) {
  const [address, { top, bottom }] = [place.dataset.more, place.getBoundingClientRect()];
  if (!address || !place.isConnected) return;
  if (top > innerHeight + MARGIN || bottom < -MARGIN) return nearView.observe(place);
  try {
    const { body } = await parse(await call(address));
    localise(body);
    place.replaceChildren(...body.childNodes);
    delete place.dataset.more;
    document.dispatchEvent(new Event("shown"));
  } catch (error) {
    const again = make("button", { onclick: () => nearView.observe(place) }, "Try again");
    place.replaceChildren(make("p", { className: "error" }, `${reason(error)} `, again));
  }
}

document.addEventListener("shown", () => all("[data-more]:empty").forEach((place) => nearView.observe(place)));

/** @typedef {{ id: number, job: number, attempt: number, label: string, text: string }} Chunk */

/** @type {WeakSet<HTMLElement>} */
const followed = new WeakSet();

/**
 * Reads a subtask's or a gate's log for as long as it is open.
 * @param {HTMLDetailsElement} log
 */
async function follow(log) {
  const body = one("div", log);
  if (!body || followed.has(log)) return;
  followed.add(log);
  while (log.open && log.isConnected) {
    // Asked first, so that what a run prints as it ends is still fetched.
    const isLive = facts().sequence;
    const query = new URLSearchParams({ subject: log.dataset.log ?? "", after: body.dataset.after ?? "0", limit: "50" });
    try {
      /** @type {{ chunks: Chunk[], next: number | null }} */
      const page = await (await call(`/api/runs/${facts().run}/logs?${query}`)).json();
      page.chunks.forEach((chunk) => append(body, chunk));
      body.dataset.remark = body.firstChild ? "" : "Nothing has been printed.";
      if (page.next) continue;
    } catch (error) {
      body.dataset.remark = reason(error);
    }
    if (!isLive) break;
    await pause(1500);
  }
  followed.delete(log);
}

/**
 * The newest job comes first, and each stays scrolled to its end unless the reader has scrolled away.
 * @param {HTMLElement} body
 * @param {Chunk} chunk
 */
function append(body, { id, job, attempt, label, text }) {
  const name = `output-${job}-${attempt}`;
  const output = one(`#${name}`, body) ?? make("pre", { id: name, className: "output", tabIndex: 0 });
  if (!output.isConnected) body.prepend(make("h3", {}, attempt > 1 ? `${label}, attempt ${attempt}` : label), output);
  const isAtEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 8;
  output.append(text);
  if (isAtEnd) output.scrollTop = output.scrollHeight;
  body.dataset.after = String(id);
}

document.addEventListener(
  "toggle",
  ({ target }) => target instanceof HTMLDetailsElement && target.matches(".log") && follow(target),
  { capture: true },
);
