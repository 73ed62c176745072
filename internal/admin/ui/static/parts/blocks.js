// The blocks of which pages are made.

import { href } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { asText } from "../lib/json.js";
import { chosenVHost, me } from "../lib/session.js";
import { icon } from "./icons.js";

/** @import { Content } from "../lib/dom.js" */
/** @typedef {"good" | "warn" | "bad" | "accent" | "plain"} Tone */

/** @param {Content} title @param {Content} about @param {...Content} actions */
export const heading = (title, about, ...actions) =>
  h("div.heading", h("div", h("h1", title), h("p.muted", about)), h("div.actions", actions));

/** Leads back to a list. @param {string} title @param {string} section */
export const back = (title, section) => h("a.back", { href: href(section) }, `‹ ${title}`);

/** @param {string} title @param {Content} content @param {...Content} actions */
export const card = (title, content, ...actions) =>
  h("section.card", { "aria-label": title }, h("div.card-head", h("h2", title), h("div.actions", actions)), content);

/** @param {string} label @param {() => unknown} onclick @param {"primary" | "danger" | "small" | "small danger"} [kind] */
export const button = (label, onclick, kind) => h("button.button", { type: "button", class: kind, onclick }, label);

/** @param {Content} text @param {Tone} [tone] */
export const badge = (text, tone = "plain") => h("span.badge", { class: tone }, text);

/** @param {Content} text @param {Tone} tone */
export const status = (text, tone) => h("span.status", { class: tone }, text);

/** @param {Content} text @param {...string} names */
export const link = (text, ...names) => h("a", { href: href(...names) }, text);

/** @param {Content} text */
export const small = (text) => text && h("small", text);

/** Names a virtual host where there could be doubt. The default one goes without saying. @param {string} vhost */
export const inVHost = (vhost) => vhost !== "/" && me.vhosts.length > 1 && !chosenVHost() && small(`in ${vhost}`);

/** @param {import("./icons.js").IconName} picture @param {string} title @param {Content} text @param {...Content} actions */
export const empty = (picture, title, text, ...actions) =>
  h("div.empty", icon(picture), h("h3", title), h("p", text), h("div.actions", actions));

/** Is an empty part of a page that has other things to show. @param {Content} text */
export const nothing = (text) => h("p.nothing", text);

/** @param {...([label: string, value: string, note?: string] | false)} figures */
export const tiles = (...figures) =>
  h("dl.tiles", figures.map((figure) => figure && h("div", h("dt", figure[0]), h("dd", figure[1], small(figure[2])))));

/** Lists the facts that have a value. @param {...[string, Content]} entries */
export const facts = (...entries) =>
  h("dl.facts", entries.map(([name, value]) => (value || value === 0) && h("div", h("dt", name), h("dd", value))));

/** Shows arguments, headers or a definition. @param {Record<string, unknown> | undefined} table */
export function pairs(table) {
  const entries = Object.entries(table ?? {});
  return entries.length > 0 && h("ul.pairs", entries.map(([key, value]) => h("li", h("span", `${key}: `), asText(value) || '""')));
}

/** Says which brokers an answer leaves out. @param {import("../types/insight.js").Missing[]} missing */
export function unheard(missing) {
  const shown = 5;
  const names = missing.slice(0, shown).map(({ broker, reason }) => `${broker} (${reason})`);
  if (missing.length > shown) names.push(`${missing.length - shown} more`);
  return missing.length > 0 && h("p.notice.warn", h("strong", "Left out: "), names.join(", "));
}

/**
 * Shows a watched value, or why there is none.
 * @template T @param {import("../lib/page.js").Watched<T>} watched @param {(value: T) => Content} view @returns {Content}
 */
export function show({ value, error }, view) {
  if (value !== undefined) return view(value);
  if (!error) return h("p.nothing.loading", "Loading…");
  if (error.status === 404) return empty("search", "Not found", "It has been deleted or closed, or it never was here.");
  return empty("warning", error.status === 401 ? "Your user may not see this" : "This cannot be shown", error.message);
}
