// What is wrong in the network.

import { edgeKinds, edgeNamer, nodeTrouble } from "./words.js";

/** @param {import("../types/insight.js").NetworkMap} map @returns {{id: string, title: string, reason?: string, since?: string}[]} */
export function troubles(map) {
  const nameOf = edgeNamer(map);
  const brokers = map.nodes.filter((node) => (node.kind === "broker" || node.kind === "cell") && nodeTrouble(node));
  return [
    ...brokers.map((node) => ({
      id: node.id,
      title: `${node.name} ${node.reachable && node.alarms.length === 0 ? "has" : "is"} ${nodeTrouble(node)}`,
      reason: node.reachable && node.alarms.length > 0 ? "its producers wait" : undefined,
    })),
    ...map.edges.filter((edge) => !edge.up).map((edge) => ({
      id: edge.id,
      title: `${edgeKinds[edge.kind]} ${nameOf(edge)} is down`,
      reason: [edge.label, edge.reason].filter(Boolean).join(": "),
      since: edge.since,
    })),
  ];
}
