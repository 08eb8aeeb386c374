// The sign-in, and requests that carry it.
//
// It is not a cookie. A browser sends a host's cookies to all of its ports, where previews and agents may listen, and
// adds them to requests that other pages forge. Local storage belongs to one origin, and is sent only by this script.

import { one } from "./dom.js";

const KEY = "sign-in";

export const isSignedIn = () => localStorage.getItem(KEY) !== null;

/**
 * @param {string} address
 * @param {{ method?: string, body?: object, secret?: string, signal?: AbortSignal }} options
 * @returns {Promise<Response>}
 */
export async function request(address, { method, body, signal, secret = localStorage.getItem(KEY) ?? "" } = {}) {
  const headers = { Authorization: `Bearer ${secret}`, "Content-Type": "application/json" };
  try {
    const sent = { method: method ?? (body ? "POST" : "GET"), body: body && JSON.stringify(body) };
    return await fetch(address, { ...sent, headers, signal, mode: "same-origin" });
  } catch {
    throw new Error("Reconvene cannot be reached.");
  }
}

/**
 * The same, but a refusal is thrown, in the server's words.
 * @type {typeof request}
 */
export async function call(address, options) {
  const response = await request(address, options);
  if (response.ok) return response;
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const said = isJson ? (await response.json()).message : one("#problem p", await parse(response))?.textContent;
  throw new Error(said ?? `The server answered ${response.status}.`);
}

/** @param {Response} response */
export const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

/** @param {string} secret A token, or the code in a link from `reconvene open`. It is not kept. */
export async function signIn(secret) {
  if (!/^[ -~]+$/.test(secret)) throw new Error("That is not a token.");
  const response = await call("/api/sign-in", { method: "POST", secret });
  localStorage.setItem(KEY, (await response.json()).secret);
}

export async function signOut() {
  await request("/api/sign-in", { method: "DELETE" });
  localStorage.clear();
}
