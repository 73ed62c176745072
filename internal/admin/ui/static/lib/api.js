// Requests to the broker. Addresses are relative, so the console also works below a proxy's prefix.

import { parse, stringify } from "./json.js";

const readTimeoutMillis = 15_000;

/** The key of the session's token in the browser's storage. One proxy may serve several brokers, each below its own path. */
export const tokenKey = `weft.token ${location.pathname}`;

/** A request that failed. Its status is 0 if no answer came. */
export class Refusal extends Error {
  /** @param {number} status @param {string} kind @param {string} reason */
  constructor(status, kind, reason) {
    super(reason);
    this.status = status;
    this.kind = kind;
  }

  /** Whether the same request may work later. */
  get passing() {
    return this.status === 0 || this.status >= 500;
  }
}

/** @param {unknown} error */
export const reasonOf = (error) => (error instanceof Error ? error.message : String(error));

/** Joins names into a path below /api/, and leaves out absent ones. @param {...(string | undefined)} names */
export function path(...names) {
  const dots = names.find((name) => name === "." || name === "..");
  if (dots) {
    // A browser would take it for a step in the path however it is encoded, and act on something else.
    throw new Refusal(400, "bad_name", `A browser cannot address anything named "${dots}". Use weft ctl for it.`);
  }
  return "api/" + names.flatMap((name) => (name === undefined ? [] : encodeURIComponent(name))).join("/");
}

/**
 * Makes a request as the session's user. The window hears "sessionend" if there is none any more.
 * @param {string} url @param {RequestInit & {headers?: Record<string, string>}} init
 */
export async function request(url, init) {
  const token = localStorage.getItem(tokenKey);
  const response = await fetch(url, { ...init, headers: { Authorization: `Bearer ${token}`, ...init.headers } }).catch(() => {
    throw new Refusal(0, "no_answer", "The broker does not answer.");
  });
  if (response.ok) return response;
  const { error = "", reason = `The answer has status ${response.status}.` } = await response.json().catch(() => ({}));
  if (error === "session_ended" && token === localStorage.getItem(tokenKey)) dispatchEvent(new Event("sessionend"));
  throw new Refusal(response.status, error, reason);
}

/** @param {string} url @param {Record<string, string | number | boolean | undefined>} [query] @returns {Promise<any>} */
export async function get(url, query = {}) {
  const given = Object.entries(query).flatMap(([key, value]) => (value === undefined || value === "" ? [] : [[key, String(value)]]));
  const response = await request(`${url}?${new URLSearchParams(given)}`, { signal: AbortSignal.timeout(readTimeoutMillis) });
  return parse(await response.text());
}

/**
 * Changes something. The window hears "warning" of each thing that was set to no effect.
 * @param {"PUT" | "POST" | "DELETE"} method @param {string} url @param {unknown} [body] A file goes as it is.
 * @returns {Promise<any>}
 */
export async function send(method, url, body) {
  const response = await request(url, { method, body: body instanceof Blob ? body : stringify(body), headers: { "Content-Type": "application/json" } });
  for (const [, quoted] of response.headers.get("Weft-Warning")?.matchAll(/"((?:[^"\\]|\\.)*)"/g) ?? []) {
    dispatchEvent(new CustomEvent("warning", { detail: quoted.replace(/\\(["\\])/g, "$1") }));
  }
  const text = await response.text();
  return text ? parse(text) : undefined;
}

/** Is a PUT that replaces nothing. @param {string} url @param {unknown} body */
export async function create(url, body, ifTaken = "That name is taken. Choose another, or edit what has it.") {
  const exists = await get(url).then(
    () => true,
    (error) => (error.status === 404 ? false : Promise.reject(error)),
  );
  if (exists) throw new Refusal(409, "exists", ifTaken);
  await send("PUT", url, body);
}
