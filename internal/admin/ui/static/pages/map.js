// The network map, with a panel for a destination or for whatever is selected.

import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { canvas } from "../map/canvas.js";
import { follower } from "../map/follow.js";
import { linkTable } from "../map/link-table.js";
import { details, troubleList } from "../map/panel.js";
import { heading, show } from "../parts/blocks.js";

/** @import { NetworkMap } from "../types/insight.js" */

const pollMillis = 1500;

/** @param {import("../lib/page.js").Page} page */
export function mapPage(page) {
  const network = page.watch(/** @returns {Promise<NetworkMap>} */ () => get(path("insight", "map")), pollMillis);
  /** The id of a node or an edge. */
  let selected = "";
  /** @param {string} id */
  const select = (id) => {
    selected = id === selected ? "" : id;
    page.draw();
  };
  const follow = follower(page);
  const draw = canvas(page, select);
  const links = linkTable(page);

  return () => [
    heading("Network map", network.value && summary(network.value)),
    show(network, (map) => [
      h("div.map",
        draw(map, selected, follow.flow()),
        h("div.panel", details(map, selected, () => select("")), follow.followed(), troubleList(map, select), follow.picker())),
      map.edges.length > 0 && links(map),
    ]),
  ];
}

/** @param {NetworkMap} map */
function summary({ nodes, edges, self }) {
  if (nodes.length === 1) return `${self} stands alone.`;
  const brokers = nodes.filter((node) => node.kind === "broker" || node.kind === "cell");
  const down = edges.filter((edge) => !edge.up).length;
  return `${plural(brokers.length, "broker")} and ${plural(edges.length, "link")}${down ? `, ${down} down` : ""}, as ${self} sees them now.`;
}
