// This broker at a glance, and what in the network needs attention.

import { href } from "../lib/address.js";
import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, duration, plural, rate, sentence } from "../lib/format.js";
import { pace } from "../lib/page.js";
import { chosenVHost, may, me } from "../lib/session.js";
import { troubles } from "../map/troubles.js";
import { card, empty, facts, heading, inVHost, link, show, small, status, tiles } from "../parts/blocks.js";
import { Chart } from "../parts/chart.js";
import { byName } from "../parts/list.js";
import { numbers, table } from "../parts/table.js";

/** @import { Page } from "../lib/page.js" */
/** @import { Node, Overview } from "../types/api.js" */
/** @import { BusyQueue, NetworkMap } from "../types/insight.js" */

const shownTroubles = 4;

const newHistory = () => ({
  user: me.name,
  rates: new Chart("Message rates", ["Published", "Delivered", "Acknowledged"], rate),
  depths: new Chart("Messages in queues", ["Ready", "Unacknowledged"], count),
});
let history = newHistory();

/** Keeps the overview's charts going while any page is open. @param {Page} page @param {number} millis */
export function watchTotals(page, millis) {
  if (history.user !== me.name) history = newHistory();
  const { rates, depths } = history;
  return page.watch(async () => {
    /** @type {Overview} */
    const o = await get(path("overview"));
    rates.add(o.message_stats.publish_details?.rate, o.message_stats.deliver_get_details?.rate, o.message_stats.ack_details?.rate);
    depths.add(o.queue_totals.messages_ready, o.queue_totals.messages_unacknowledged);
    return o;
  }, millis);
}

/** @param {Page} page */
export function overviewPage(page) {
  const overview = watchTotals(page, pace.live);
  const { rates, depths } = history;
  const network = page.watch(/** @returns {Promise<NetworkMap>} */ () => get(path("insight", "map")), pace.list);
  const nodes = page.watch(/** @returns {Promise<Node[]>} */ async () => (may.monitor() ? get(path("nodes")) : []), pace.slow);
  const busiest = page.watch(/** @returns {Promise<{items: BusyQueue[]}>} */ () => get(path("insight", "top", chosenVHost()), { limit: 6 }), pace.slow);

  return () => [
    heading("Overview", overview.value && `${overview.value.cluster_name} · Weft ${overview.value.product_version} · Totals and charts are of this broker${chosenVHost() ? ", in all your virtual hosts" : ""}.`),
    show(overview, ({ object_totals: totals, listeners }) => [
      network.value && health(network.value),
      tiles(["Queues", count(totals.queues)], ["Consumers", count(totals.consumers)], ["Connections", count(totals.connections)], ["Exchanges", count(totals.exchanges)]),
      h("div.columns", rates.view(), depths.view()),
      h("div.columns",
        card("Busiest queues in the network", show(busiest, busiestQueues), link("All queues", "queues")),
        nodes.value?.filter((node) => node.uptime !== undefined).map((node) => card("Resources", resources(node, listeners)))),
      nodes.value?.[0]?.cell_role && card("Nodes of this cell", cellNodes(nodes.value)),
    ]),
  ];
}

/** @param {NetworkMap} map */
function health(map) {
  const found = troubles(map);
  const brokers = map.nodes.filter((node) => node.kind === "broker" || node.kind === "cell").length;
  const toMap = h("a", { href: href("map") }, "Open the map");
  if (found.length === 0) {
    const text = map.edges.length === 0 ? "This broker stands alone, and has no alarm." : `${plural(brokers, "broker")} and ${plural(map.edges.length, "link")} are up.`;
    return h("div.notice.good.spread", h("p", h("strong", "All is well. "), text), toMap);
  }
  return h("div.notice.bad.spread",
    h("div",
      found.slice(0, shownTroubles).map(({ title, reason }) => h("p", h("strong", title), reason && ` · ${reason}`)),
      found.length > shownTroubles && h("p", `And ${found.length - shownTroubles} more.`)),
    toMap);
}

/** @param {{items: BusyQueue[]}} queues */
function busiestQueues({ items }) {
  if (items.length === 0) return empty("queue", "No message is moving or waiting", ["Send one with ", h("code", "echo hello | weft send greetings")]);
  return table(items, byName, [
    { title: "Queue", cell: (q) => [link(q.name, "queues", q.vhost, q.name), inVHost(q.vhost)] },
    numbers("Ready", (q) => q.ready),
    numbers("In", (q) => q.publish_rate, { format: rate }),
    numbers("Out", (q) => q.deliver_rate, { format: rate }),
  ]);
}

/** @param {Node} node @param {Overview["listeners"]} listeners */
function resources(node, listeners = []) {
  const used = (node.mem_messages ?? 0) / (node.mem_limit ?? Infinity);
  return facts(
    ["Memory for messages", [`${bytes(node.mem_messages)} of ${bytes(node.mem_limit)}`, h("meter", { value: used, high: 0.8, optimum: 0, "aria-label": "Share in use" })]],
    ["Process memory", node.mem_used && bytes(node.mem_used)],
    ["Free disk", node.disk_free !== undefined && [bytes(node.disk_free), small(`Producers wait below ${bytes(node.disk_free_limit)}`)]],
    ["Open files", node.fd_used && `${count(node.fd_used)} of ${count(node.fd_total)}`],
    ["Running for", duration(node.uptime ?? 0)],
    ["Listening", h("ul.pairs", [...Map.groupBy(listeners, (l) => `${l.ip_address}:${l.port}`)].map(([address, served]) =>
      h("li", address, h("span", ` ${served.map((l) => l.protocol).join(", ")}`))))],
  );
}

/** @param {Node[]} nodes */
function cellNodes(nodes) {
  return table(nodes, (node) => node.name, [
    { title: "Node", cell: (node) => node.name.replace(/^weft@/, "") },
    { title: "Role", cell: (node) => sentence(node.cell_role ?? "") },
    { title: "State", kind: "wide", cell: (node) => [node.running ? status("Reachable", "good") : status("Unreachable", "bad"), small(node.cell_trouble)] },
  ]);
}
