// Where the scripts start: signing in, and the forms that only choose what to look at.

import "./confirm.js";
import "./converse.js";
import "./decide.js";
import "./keys.js";
import "./more.js";
import { notice, on, one, onSubmit, reason } from "./dom.js";
import { show, visit } from "./page.js";
import { isSignedIn, signIn, signOut } from "./session.js";

/** @param {FormData} fields */
const asQuery = (fields) => new URLSearchParams(Array.from(fields, ([name, value]) => [name, String(value)]));

onSubmit("sign-in", (fields) => signIn(String(fields.get("token")).trim()).then(show));
onSubmit("search", (fields) => visit(`/?${asQuery(fields)}`));
on("click", '[data-do="sign-out"]', () => signOut().then(show));
on("change", '[data-do="compare"]', (form) => {
  return visit(`${location.pathname}?${asQuery(new FormData(/** @type {HTMLFormElement} */ (form)))}#changes`);
});

/** A link from `reconvene open` carries its code in the fragment, which no server or proxy is sent. */
async function start() {
  const code = new URLSearchParams(location.hash.slice(1)).get("sign-in");
  if (code) {
    history.replaceState(null, "", location.pathname + location.search);
    await signIn(code).catch((error) => isSignedIn() || notice(reason(error)));
  }
  isSignedIn() ? await show().catch((error) => notice(reason(error))) : one("#sign-in")?.removeAttribute("hidden");
}

addEventListener("hashchange", () => location.hash.startsWith("#sign-in=") && start());
start();
