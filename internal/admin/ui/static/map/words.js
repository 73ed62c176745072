// What the map calls things.

/** @import { MapEdge, MapNode, NetworkMap } from "../types/insight.js" */

/** @type {Record<MapNode["kind"], {title: string, icon: import("../parts/icons.js").IconName}>} */
export const nodeKinds = {
  broker: { title: "Broker", icon: "broker" },
  cell: { title: "Cell", icon: "cell" },
  activemq: { title: "ActiveMQ", icon: "bridge" },
  site: { title: "Other site", icon: "site" },
  address: { title: "Never reached", icon: "unknown" },
};

/** @type {Record<MapEdge["kind"], string>} */
export const edgeKinds = { link: "Link", bridge: "Bridge", federation: "Federation", shovel: "Shovel" };

/** Returns a function that names an edge by its ends. @param {NetworkMap} map */
export function edgeNamer(map) {
  const names = new Map(map.nodes.map((node) => [node.id, node.name]));
  /** @param {MapEdge} edge */
  return (edge) => `${names.get(edge.from)} → ${names.get(edge.to)}`;
}

/** Says in a few words what is wrong with a node, if anything. @param {MapNode} node */
export function nodeTrouble(node) {
  const away = node.cell?.nodes.filter((member) => !member.reachable).length;
  if (!node.reachable) return "unreachable";
  if (node.alarms.length > 0) return `short of ${node.alarms.join(" and ")}`;
  return away ? `${away} of ${node.cell?.nodes.length} nodes down` : "";
}
