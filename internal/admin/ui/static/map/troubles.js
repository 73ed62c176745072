// What is wrong in the network.

import { plural } from "../lib/format.js";
import { edgeKinds, edgeNamer, nodeTrouble } from "./words.js";

/** @import { MapEdge, MapNode, NetworkMap } from "../types/insight.js" */
/** @typedef {{id: string, title: string, reason?: string, since?: string}} Trouble */

/** Tells of a lost broker once, and not again for each of its links. @param {NetworkMap} map @returns {Trouble[]} */
export function troubles(map) {
  const nameOf = edgeNamer(map);
  const brokers = map.nodes.filter((node) => (node.kind === "broker" || node.kind === "cell") && nodeTrouble(node));
  const lost = new Set(brokers.filter((node) => !node.reachable).map((node) => node.id));
  const broken = Map.groupBy(map.edges.filter((edge) => !edge.up), (edge) => [edge.from, edge.to].find((id) => lost.has(id)));
  return [
    ...brokers.map((node) => brokerTrouble(node, broken.get(node.id) ?? [])),
    ...(broken.get(undefined) ?? []).map((edge) => ({
      id: edge.id,
      title: `${edgeKinds[edge.kind]} ${nameOf(edge)} is down`,
      reason: [edge.label, edge.reason].filter(Boolean).join(": "),
      since: edge.since,
    })),
  ];
}

/** @param {MapNode} node @param {MapEdge[]} brokenLinks @returns {Trouble} */
function brokerTrouble(node, brokenLinks) {
  const { id, name } = node;
  const [first] = brokenLinks;
  if (!node.reachable) {
    return { id, title: `${name} is unreachable`, reason: first && `${plural(brokenLinks.length, "link")} down: ${first.reason}`, since: first?.since };
  }
  if (node.alarms.length > 0) return { id, title: `${name} is ${nodeTrouble(node)}`, reason: "its producers wait" };
  return { id, title: `${name} has ${nodeTrouble(node)}` };
}
