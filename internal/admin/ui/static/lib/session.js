// Who has logged in, and what the console should offer them. The broker checks every request itself.

import { get, path, request, tokenKey } from "./api.js";

const sessionURL = "ui/session";
const vhostKey = "weft.vhost";

export const me = {
  name: "",
  /** @type {string[]} */
  tags: [],
  /** @type {string[]} */
  vhosts: [],
  /** The name of the broker, or of its cluster. */
  site: "",
};

export const may = {
  administer: () => me.tags.includes("administrator"),
  monitor: () => may.administer() || me.tags.includes("monitoring"),
  setPolicies: () => may.administer() || me.tags.includes("policymaker"),
};

export const hasSession = () => localStorage.getItem(tokenKey) !== null;
export const forgetSession = () => localStorage.removeItem(tokenKey);

/** Keeps a token, never the password. @param {string} name @param {string} password */
export async function logIn(name, password) {
  const credentials = btoa(String.fromCharCode(...new TextEncoder().encode(`${name}:${password}`)));
  const response = await request(sessionURL, { method: "POST", headers: { Authorization: `Basic ${credentials}` } });
  localStorage.setItem(tokenKey, (await response.json()).token);
}

export async function logOut() {
  const closing = request(sessionURL, { method: "DELETE", keepalive: true });
  forgetSession();
  await closing.catch(() => {}); // Without its token, a session that could not be closed runs out.
}

/** Reads the user's tags and virtual hosts afresh. */
export async function identify() {
  /** @type {[{name: string, tags: string[] | null}, {name: string}[], {name: string}]} */
  const [user, vhosts, cluster] = await Promise.all([
    get(path("whoami")),
    get(path("vhosts"), { columns: "name", disable_stats: true }),
    get(path("cluster-name")),
  ]);
  Object.assign(me, { name: user.name, tags: user.tags ?? [], vhosts: vhosts.map((v) => v.name), site: cluster.name });
}

/** Returns the virtual host to which lists are narrowed, if any. */
export const chosenVHost = () => me.vhosts.find((name) => name === sessionStorage.getItem(vhostKey));

/** @param {string} name Empty for all. */
export const chooseVHost = (name) => sessionStorage.setItem(vhostKey, name);
