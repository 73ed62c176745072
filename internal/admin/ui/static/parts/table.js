// A table, whose rows become small cards on a narrow screen.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";

/** @import { Content } from "../lib/dom.js" */

/**
 * @template T
 * @typedef {object} Column
 * @property {string} title Empty for a row's buttons.
 * @property {(row: T) => Content} cell
 * @property {"number" | "wide"} [kind]
 * @property {string} [sort] The API's name for it.
 */

/** @typedef {{by: string, descending: boolean, change: (by: string, descending: boolean) => void}} Order */

/**
 * Is a column of figures, in which zeros recede.
 * @template T @param {string} title @param {(row: T) => number | undefined} figure
 * @param {{format?: (n: number) => string, sort?: string}} [options] @returns {Column<T>}
 */
export function numbers(title, figure, { format = count, sort } = {}) {
  return { title, sort, kind: "number", cell: (row) => h("span", { class: !figure(row) && "zero" }, format(figure(row) ?? 0)) };
}

/** @template T @param {(row: T) => Content} buttons @returns {Column<T>} */
export const rowActions = (buttons) => ({ title: "", cell: (row) => h("div.actions", buttons(row)) });

/** @template T @param {T[]} rows @param {(row: T) => string} key @param {Column<T>[]} columns @param {Order} [order] */
export function table(rows, key, columns, order) {
  return h("div.table", h("table",
    h("thead", h("tr", columns.map((column) => head(column, order)))),
    h("tbody", rows.map((row) =>
      h("tr", { key: key(row) }, columns.map((column) => h("td", { class: column.kind, "data-title": column.title }, column.cell(row))))))));
}

/** @template T @param {Column<T>} column @param {Order} [order] */
function head({ title, kind, sort }, order) {
  if (!sort || !order) return h("th", { scope: "col", class: kind, "aria-label": title || "Actions" }, title);
  const chosen = order.by === sort;
  const onclick = () => order.change(sort, chosen ? !order.descending : kind === "number");
  return h("th.sortable", { scope: "col", class: kind, "aria-sort": chosen ? (order.descending ? "descending" : "ascending") : undefined },
    h("button", { type: "button", onclick }, title));
}
