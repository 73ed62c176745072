// Line icons on a grid of 20 by 20.

import { h } from "../lib/dom.js";

/** @param {number} x @param {number} y @param {number} r */
const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

export const outlines = {
  overview: "M2 11h3.5l2.5-7 4 12 2.5-5H18",
  map: `${circle(10, 4.5, 2)}${circle(4, 15, 2)}${circle(16, 15, 2)}M9 6.3l-4 7M11 6.3l4 7M6 15h8`,
  trace: `${circle(4.5, 15.5, 2)}${circle(15.5, 4.5, 2)}M6.5 15.5h6.75a2.75 2.75 0 0 0 0-5.5h-6.5a2.75 2.75 0 0 1 0-5.5h6.75`,
  connection: "M7 2v4M13 2v4M4.5 6h11v3a5.5 5.5 0 0 1-11 0zM10 14.5V18",
  queue: "M2.5 5.5h15v9h-15zM7.5 5.5v9M12.5 5.5v9",
  exchange: "M2 10h5c4 0 3-5.5 7-5.5h3.5M7 10c4 0 3 5.5 7 5.5h3.5M15.5 2.5l2 2-2 2M15.5 13.5l2 2-2 2",
  subscription: `${circle(5, 15, 1)}M4 9a7 7 0 0 1 7 7M4 4a12 12 0 0 1 12 12`,
  stream: "M2 5c3-3 5 3 8 0s5 3 8 0M2 10c3-3 5 3 8 0s5 3 8 0M2 15c3-3 5 3 8 0s5 3 8 0",
  site: `${circle(10, 10, 7.5)}M2.5 10h15M10 2.5c-4 4-4 11 0 15c4-4 4-11 0-15`,
  shovel: "M3 4v12M3 10h10M10 6.5l3.5 3.5-3.5 3.5M17 4v12",
  policy: `M3 6h7M14 6h3M3 14h3M10 14h7${circle(12, 6, 2)}${circle(8, 14, 2)}`,
  user: `${circle(10, 6.5, 3.5)}M3.5 17.5c.5-6 12.5-6 13 0`,
  vhost: "M10 2.5l7.5 4-7.5 4-7.5-4zM2.5 10l7.5 4 7.5-4M2.5 13.5l7.5 4 7.5-4",
  file: "M4.5 2.5h7l4 4v11h-11zM11.5 2.5v4h4M7.5 11h5M7.5 14h5",
  broker: "M3 3.5h14v5.5H3zM3 11h14v5.5H3zM6 6.25h.1M6 13.75h.1",
  cell: `${circle(10, 5.5, 3)}${circle(5.5, 13.5, 3)}${circle(14.5, 13.5, 3)}`,
  bridge: "M2 14h16M5 5v11M15 5v11M2 10l3-5c2 6 8 6 10 0l3 5M10 9.5V14",
  unknown: `${circle(10, 10, 7.5)}M7.75 8c0-3 4.5-3 4.5 0 0 1.5-2.25 1.5-2.25 3.25M10 14v.1`,
  search: `${circle(9, 9, 5.5)}M13 13l4 4`,
  good: `${circle(10, 10, 7.5)}M6.75 10.25l2.25 2.25 4.25-4.75`,
  warning: "M10 3l8 13.5H2zM10 8.5v3.25M10 14v.1",
  theme: `${circle(10, 10, 7)}M10 3v14M10 6.5h6M10 10h7M10 13.5h6`,
  leave: "M8 3.5H3.5v13H8M8 10h9M14 6.5l3.5 3.5-3.5 3.5",
  menu: "M3 5.5h14M3 10h14M3 14.5h14",
  close: "M5 5l10 10M15 5L5 15",
  plus: "M10 4.5v11M4.5 10h11",
  minus: "M4.5 10h11",
  fit: "M3.5 7.5v-4h4M12.5 3.5h4v4M16.5 12.5v4h-4M7.5 16.5h-4v-4",
};

/** @typedef {keyof typeof outlines} IconName */

/** @param {IconName} name */
export const icon = (name) => h("svg.icon", { viewBox: "0 0 20 20", "aria-hidden": true }, h("path", { d: outlines[name] }));

/** @param {IconName} name @param {string} label @param {() => unknown} onclick */
export const iconButton = (name, label, onclick) => h("button.icon-button", { type: "button", "aria-label": label, title: label, onclick }, icon(name));
