// Going from page to page, the tabs within one, and keeping it live.

import { all, facts, notice, on, one, pause, reason } from "./dom.js";
import { morph } from "./morph.js";
import { parse, request } from "./session.js";
import { carrySteer, fieldsInUse, keepingFocus } from "./writing.js";

/** Counts loads, so that a slow answer never replaces a later one. */
let loads = 0;
let loadsUnderWay = 0;
/** @type {string | null} */
let shownAddress = null;
let watching = new AbortController();

const address = () => location.pathname + location.search;

/** Shows the address as the server has it now. */
export async function show() {
  const [turn, wanted] = [++loads, address()];
  loadsUnderWay += 1;
  const fresh = await request(wanted).then(parse).finally(() => (loadsUnderWay -= 1));
  if (turn !== loads) return;
  const isNew = wanted !== shownAddress;
  shownAddress = wanted;
  if (facts(fresh).card !== facts().card) all("[data-keep]:not(#notice)").forEach((kept) => kept.remove());
  apply(fresh);
  if (isNew) scrollTo(0, 0);
  reveal();
  watch();
}

/** @param {string} to */
export function visit(to) {
  history.pushState(null, "", to);
  return show();
}

/** Catches up with the server. A card is never swapped for another under the person who is reading it. */
export async function refresh() {
  const turn = loads;
  const response = await request(address());
  const fresh = await parse(response);
  if (turn !== loads || loadsUnderWay > 0 || response.status >= 500) return;
  if (Number(facts(fresh).sequence) < Number(facts().sequence)) return;
  if (response.ok && facts().card && facts(fresh).card !== facts().card) {
    watching.abort();
    one("#stale")?.removeAttribute("hidden");
    document.dispatchEvent(new Event("shown"));
  } else if (!response.ok && fieldsInUse().length > 0) {
    notice(`This page is no longer kept up to date: the server answered ${response.status}. Copy your text, and reload.`);
  } else {
    carrySteer(fresh);
    holdPane(fresh);
    keepingFocus(() => apply(fresh));
  }
}

export const isStale = () => one("#stale")?.hidden === false;

/** @param {Document} fresh */
function apply(fresh) {
  one("#sign-in", fresh)?.removeAttribute("hidden");
  localise(fresh);
  choosePane(fresh);
  document.title = fresh.title;
  morph(document.body, fresh.body);
  document.dispatchEvent(new Event("shown"));
}

/** @param {ParentNode} within */
export function localise(within) {
  for (const time of all("time", within)) {
    const moment = new Date(time.getAttribute("datetime") ?? "");
    [time.textContent, time.title] = [moment.toLocaleTimeString([], { hourCycle: "h23" }), moment.toLocaleString()];
  }
}

/** @param {Document} page */
const wantedPane = (page) => page.getElementById(location.hash.slice(1))?.closest(".pane")?.id ?? one("#panes", page)?.dataset.first;

/**
 * A card opens on its changes, but to hide the pane in which somebody writes would take their focus.
 * @param {Document} fresh
 */
function holdPane(fresh) {
  const pane = fieldsInUse().map((field) => field.closest(".pane:not([hidden])")).find(Boolean);
  if (pane && pane.id !== wantedPane(fresh)) history.replaceState(null, "", `#${pane.id}`);
}

/**
 * Shows the pane that holds what the address points at.
 * @param {Document} page
 */
function choosePane(page) {
  const chosen = wantedPane(page);
  for (const pane of all(".pane", page)) {
    pane.hidden = pane.id !== chosen;
    one(`.tabs [href="#${pane.id}"]`, page)?.setAttribute("aria-current", String(!pane.hidden));
  }
}

function reveal() {
  choosePane(document);
  const target = document.getElementById(location.hash.slice(1));
  if (!target || target.matches(".pane")) return;
  if (target instanceof HTMLDetailsElement) target.open = true;
  target.scrollIntoView();
  one("summary", target)?.focus({ preventScroll: true });
}

/** A hidden tab holds no stream, because a browser allows only six connections to one server. */
function watch() {
  watching.abort();
  const { signal } = (watching = new AbortController());
  if (document.hidden || isStale()) return;
  let isBehind = false;

  const listen = async () => {
    while (!signal.aborted && facts().sequence) {
      try {
        const response = await request(`/api/runs/${facts().run}/stream?after=${facts().sequence}`, { signal });
        const reader = response.body?.getReader();
        while (reader && !(await reader.read()).done) isBehind = true;
      } catch {
        // The server is away. The stream goes on from the page's sequence when it is back.
      }
      await pause(2000);
    }
  };
  const catchUp = async () => {
    for (let tick = 1; await pause(250).then(() => !signal.aborted); tick += 1) {
      if (!isBehind && !("poll" in facts() && tick % 20 === 0)) continue;
      isBehind = false;
      await refresh().catch((error) => notice(reason(error)));
    }
  };
  listen();
  catchUp();
}

on("click", "a[href]:not([target])", (link, event) => {
  const to = new URL(link.getAttribute("href") ?? "", location.href);
  if (to.origin !== location.origin || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (!link.getAttribute("href")?.startsWith("#")) return visit(to.href);
  history.pushState(null, "", to);
  reveal();
});
addEventListener("popstate", () => (address() === shownAddress ? reveal() : show()));
document.addEventListener("visibilitychange", () => {
  watch();
  if (!document.hidden && "poll" in facts()) refresh();
});
