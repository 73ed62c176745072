// The map's panel: what is selected, and what is wrong.

import { h } from "../lib/dom.js";
import { count, rate, sentence, since } from "../lib/format.js";
import { card, facts, small, status } from "../parts/blocks.js";
import { iconButton } from "../parts/icons.js";
import { troubles } from "./troubles.js";
import { edgeKinds, edgeNamer, nodeKinds, nodeTrouble } from "./words.js";

/** @import { MapEdge, MapNode, NetworkMap } from "../types/insight.js" */

const shownTroubles = 50;

/** @param {NetworkMap} map @param {string} id @param {() => void} close */
export function details(map, id, close) {
  const [node, edge] = [map.nodes.find((n) => n.id === id), map.edges.find((e) => e.id === id)];
  const closer = iconButton("close", "Close", close);
  return node ? card(node.name, nodeFacts(node, map), closer) : edge && card(edgeNamer(map)(edge), edgeFacts(edge), closer);
}

/** @param {MapNode} node @param {NetworkMap} map */
function nodeFacts(node, map) {
  const [f, trouble] = [node.figures, nodeTrouble(node)];
  return facts(
    ["State", trouble ? status(sentence(trouble), node.reachable ? "warn" : "bad") : status("Reachable", "good")],
    ["Kind", [nodeKinds[node.kind].title, f && small(`Weft ${f.version}`)]],
    ["Hops away", node.reachable && node.hops > 0 && node.hops],
    ["No figures", node.reachable && map.missing.find((m) => m.broker === node.name)?.reason],
    ["Published", f && rate(f.publish_rate)],
    ["Delivered", f && rate(f.deliver_rate)],
    ["Ready", f && count(f.ready)],
    ["Unacked", f && count(f.unacknowledged)],
    ["In outboxes", !!f?.outboxed && count(f.outboxed)],
    ["In doubt", !!f?.in_doubt && count(f.in_doubt)],
    ["Queues", f && count(f.queues)],
    ["Consumers", f && count(f.consumers)],
    ["Connections", f && count(f.connections)],
    ["Nodes", node.cell?.nodes.map((n) => h("div", status(`${n.name}, ${n.role}`, n.reachable && !n.trouble ? "good" : "bad"), small(n.trouble)))],
  );
}

/** @param {MapEdge} edge */
export const edgeState = (edge) => status(`${edge.up ? "Up" : "Down"}${edge.since ? ` for ${since(edge.since)}` : ""}`, edge.up ? "good" : "bad");

/** @param {MapEdge} edge */
function edgeFacts(edge) {
  return facts(
    ["State", edgeState(edge)],
    ["Reason", edge.reason],
    ["Kind", [edgeKinds[edge.kind], small(edge.label)]],
    ["Address", edge.address],
    ["Limits", edge.limits],
    ["Rate", edge.rate !== undefined && rate(edge.rate)],
    ["Rate back", edge.rate_back !== undefined && rate(edge.rate_back)],
  );
}

/** @param {NetworkMap} map @param {(id: string) => void} select */
export function troubleList(map, select) {
  const all = troubles(map);
  return all.length > 0 && card("Needs attention", h("ul.choices.troubles",
    all.slice(0, shownTroubles).map((trouble) => h("li", { key: trouble.id },
      h("button", { onclick: () => select(trouble.id) },
        status(trouble.title, "bad"),
        small([trouble.reason, trouble.since && `${since(trouble.since)} ago`].filter(Boolean).join(" · "))))),
    all.length > shownTroubles && h("li", small(`And ${count(all.length - shownTroubles)} more, in the table of links.`))));
}
