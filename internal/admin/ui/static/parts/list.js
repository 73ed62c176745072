// Long lists. The broker filters, sorts and pages them, so the browser holds one page.

import { get, Refusal } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { pace } from "../lib/page.js";
import { nothing, show } from "./blocks.js";
import { icon } from "./icons.js";
import { table } from "./table.js";

/** @import { Content } from "../lib/dom.js" */
/** @import { Page } from "../lib/page.js" */

const pageSize = 50;
const typingMillis = 200;

/**
 * Returns the view of a search box that reports once typing pauses.
 * @param {string} label @param {string} initial @param {(text: string) => void} changed
 */
export function searchBox(label, initial, changed) {
  let timer = 0;
  /** @param {{target: HTMLInputElement}} event */
  const oninput = ({ target }) => {
    clearTimeout(timer);
    timer = setTimeout(() => changed(target.value), typingMillis);
  };
  return h("div.search", icon("search"), h("input", { type: "search", "aria-label": label, placeholder: label, value: initial, spellcheck: "false", oninput }));
}

/** @param {number} number Counts from 1. @param {number} size @param {number} total @param {(number: number) => void} turn */
export function pager(number, size, total, turn) {
  /** @param {string} label @param {number} to */
  const step = (label, to) => {
    const possible = to >= 1 && (to - 1) * size < total;
    return h("button.button.small", { type: "button", "aria-disabled": !possible, onclick: () => possible && turn(to) }, label);
  };
  return total > size && h("div.pager",
    h("span", `${count((number - 1) * size + 1)}–${count(Math.min(number * size, total))} of ${count(total)}`),
    step("Previous", number - 1),
    step("Next", number + 1));
}

/**
 * @template T
 * @typedef {object} ListOptions
 * @property {string} title
 * @property {() => string} url
 * @property {(row: T) => string} key
 * @property {import("./table.js").Column<T>[]} columns
 * @property {() => Content} empty
 * @property {string} [filter] The search box's label. Without it there is none.
 * @property {string} [prefix] Sets apart the keys of a second list in the page's address.
 * @property {string} [fields] The only fields to ask for.
 * @property {Record<string, boolean>} [flags] More of the request's query.
 * @property {Content} [actions]
 * @property {number} [millis]
 */

/** Returns the view of one of the API's lists. @template T @param {Page} page @param {ListOptions<T>} options */
export function pagedList(page, { title, url, key, columns, empty, filter, prefix = "", fields, flags, actions, millis = pace.list }) {
  /** @param {string} name */
  const setting = (name) => page.query.get(prefix + name) ?? "";
  /** @param {Record<string, string>} changes */
  const remember = (changes) => page.remember(Object.fromEntries(Object.entries(changes).map(([name, value]) => [prefix + name, value])));
  /** @returns {Promise<import("../types/api.js").Paged<T>>} */
  const read = () =>
    get(url(), { page: setting("page") || 1, page_size: pageSize, name: setting("name"), sort: setting("sort"), sort_reverse: setting("down"), columns: fields, ...flags });
  const list = page.watch(() => read().catch((error) => {
    if (!(error instanceof Refusal) || error.status !== 400 || !setting("page")) throw error;
    remember({ page: "" }); // The list has shrunk.
    return read();
  }), millis);
  /** @param {Record<string, string>} changes */
  const change = (changes) => {
    remember({ page: "", ...changes });
    list.reload();
  };
  const search = filter && searchBox(filter, setting("name"), (name) => change({ name }));
  /** @returns {import("./table.js").Order} */
  const order = () => ({ by: setting("sort"), descending: setting("down") === "true", change: (sort, down) => change({ sort, down: down ? "true" : "" }) });

  return () => h("section.card", { "aria-label": title },
    h("div.card-head",
      h("h2", title, !!list.value?.total_count && h("span.count", count(list.value.total_count))),
      h("div.actions", (!!list.value?.total_count || !!list.error) && search, actions)),
    show(list, ({ items, total_count, filtered_count, page: number }) => {
      if (total_count === 0) return empty();
      if (items.length === 0) return nothing(`Nothing matches “${setting("name")}”.`);
      return [table(items, key, columns, order()), pager(number, pageSize, filtered_count, (to) => change({ page: String(to) }))];
    }));
}

/** Says that a list is cut short. @param {{total: number, items: unknown[]}} list */
export const cutShort = ({ total, items }, advice = "Filter to see others.") =>
  total > items.length && h("div.pager", h("span", `The first ${count(items.length)} of ${count(total)}. ${advice}`));

/** Identifies a row of most lists. @param {{vhost: string, name: string}} row */
export const byName = (row) => `${row.vhost} ${row.name}`;
