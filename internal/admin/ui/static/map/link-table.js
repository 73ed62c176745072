// Every edge of the map as a row, the broken ones first.

import { h } from "../lib/dom.js";
import { count, rate } from "../lib/format.js";
import { nothing, small } from "../parts/blocks.js";
import { pager, searchBox } from "../parts/list.js";
import { numbers, table } from "../parts/table.js";
import { edgeState } from "./panel.js";
import { edgeKinds, edgeNamer } from "./words.js";

const pageSize = 20;

/** Returns the table's view. @param {import("../lib/page.js").Page} page */
export function linkTable(page) {
  let filter = "";
  let wantedPage = 1;
  /** @param {number} number */
  const turn = (number) => {
    wantedPage = number;
    page.draw();
  };
  const search = searchBox("Filter links", "", (text) => {
    filter = text.toLowerCase();
    turn(1);
  });

  /** @param {import("../types/insight.js").NetworkMap} map */
  return (map) => {
    const nameOf = edgeNamer(map);
    const edges = map.edges
      .filter((edge) => [nameOf(edge), edge.label, edge.address].some((text) => text?.toLowerCase().includes(filter)))
      .sort((a, b) => Number(a.up) - Number(b.up));
    const number = Math.min(wantedPage, Math.ceil(edges.length / pageSize));
    return h("section.card", { "aria-label": "Links" },
      h("div.card-head", h("h2", "Links", h("span.count", count(map.edges.length))), search),
      edges.length === 0 ? nothing("No link matches.") : table(edges.slice((number - 1) * pageSize, number * pageSize), (edge) => edge.id, [
        { title: "Link", cell: (edge) => [nameOf(edge), small(edge.label || edge.address)] },
        { title: "Kind", cell: (edge) => [edgeKinds[edge.kind], small(edge.limits)] },
        { title: "State", kind: "wide", cell: (edge) => [edgeState(edge), small(edge.reason)] },
        numbers("Rate", (edge) => edge.rate, { format: rate }),
        numbers("Rate back", (edge) => edge.rate_back, { format: rate }),
      ]),
      pager(number, pageSize, edges.length, turn));
  };
}
