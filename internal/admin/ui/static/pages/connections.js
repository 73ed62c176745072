// Clients' connections, of every protocol, and the page of one.

import { go } from "../lib/address.js";
import { get, path, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, rate, sentence, since } from "../lib/format.js";
import { pace } from "../lib/page.js";
import { chosenVHost, may, me } from "../lib/session.js";
import { back, badge, button, card, empty, facts, heading, inVHost, link, nothing, pairs, show, small, status } from "../parts/blocks.js";
import { Chart } from "../parts/chart.js";
import { confirm } from "../parts/form.js";
import { pagedList } from "../parts/list.js";
import { numbers } from "../parts/table.js";

/** @import { Channel, Connection } from "../types/api.js" */
/** @import { Page } from "../lib/page.js" */

/** @param {number} n */
const byteRate = (n) => `${bytes(n)}/s`;
/** @param {Connection} c */
const peer = (c) => `${c.peer_host}:${c.peer_port}`;
/** @param {Connection} c */
const state = (c) => status(sentence(c.state), c.state === "running" ? "good" : "warn");

/** @param {Page} page */
export function connectionsPage(page) {
  const list = pagedList(page, {
    title: "To this broker",
    url: () => (chosenVHost() === undefined ? path("connections") : path("vhosts", chosenVHost(), "connections")),
    fields: "name,vhost,user,protocol,state,ssl,connected_at,peer_host,peer_port,user_provided_name,recv_oct_details,send_oct_details",
    filter: "Name, user or address",
    flags: { search_clients: true },
    key: (/** @type {Connection} */ c) => c.name,
    empty: () => empty("connection", may.monitor() ? "No client is connected" : "None of your user's clients is connected", ["Try ", h("code", "weft receive greetings"), ", or any client of your own."]),
    columns: [
      { title: "Client", sort: "user_provided_name", cell: (c) => [link(c.user_provided_name || peer(c), "connections", c.name), c.user_provided_name && small(peer(c))] },
      { title: "Protocol", sort: "protocol", cell: (c) => [h("span.nowrap", c.protocol), " ", c.ssl && badge("TLS", "good")] },
      { title: "User", sort: "user", cell: (c) => [c.user, inVHost(c.vhost)] },
      { title: "State", sort: "state", cell: state },
      numbers("From client", (c) => c.recv_oct_details?.rate, { format: byteRate, sort: "recv_oct_details.rate" }),
      numbers("To client", (c) => c.send_oct_details?.rate, { format: byteRate, sort: "send_oct_details.rate" }),
      numbers("Age", (c) => c.connected_at, { format: since, sort: "connected_at" }),
    ],
  });
  return () => [heading("Connections", "Clients of every protocol. Links between brokers are on the map."), list()];
}

/** @param {Page} page */
export function connectionPage(page) {
  const { name } = page.params;
  const traffic = new Chart("Bytes", ["From the client", "To the client"], byteRate);
  const connection = page.watch(async () => {
    /** @type {Connection} */
    const c = await get(path("connections", name));
    traffic.add(c.recv_oct_details?.rate, c.send_oct_details?.rate);
    return c;
  }, pace.live);
  const channels = pagedList(page, {
    title: "Channels and sessions",
    url: () => path("connections", name, "channels"),
    key: (/** @type {Channel} */ ch) => String(ch.number),
    empty: () => nothing("It has none open."),
    columns: [
      { title: "Number", cell: (ch) => ch.number },
      { title: "Mode", cell: (ch) => [ch.confirm && badge("confirms"), ch.transactional && badge("transactions")] },
      numbers("Consumers", (ch) => ch.consumer_count),
      numbers("Prefetch", (ch) => ch.prefetch_count),
      numbers("Unacked", (ch) => ch.messages_unacknowledged),
      numbers("Publishes", (ch) => ch.message_stats?.publish_details?.rate, { format: rate }),
      numbers("Deliveries", (ch) => ch.message_stats?.deliver_get_details?.rate, { format: rate }),
    ],
  });
  const close = () => confirm("Close", "this connection", "What it has not acknowledged goes back to its queues. The client may connect again.", async () => {
    await send("DELETE", path("connections", name));
    go("connections");
    return "The connection was closed.";
  });
  return () => [
    back("Connections", "connections"),
    heading(connection.value?.user_provided_name || "Connection", name,
      connection.value && (may.administer() || connection.value.user === me.name) && button("Close connection", close, "danger")),
    show(connection, (c) => [
      h("div.columns",
        card("Details", facts(
          ["State", state(c)],
          ["Protocol", c.protocol],
          ["User", [c.user, c.auth_mechanism && h("span.muted", ` by ${c.auth_mechanism}`)]],
          ["Virtual host", c.vhost],
          ["Connected for", since(c.connected_at)],
          ["Heartbeat", c.timeout ? `${c.timeout} s` : "none"],
          ["TLS", c.ssl ? [c.ssl_protocol, small(c.peer_cert_subject)] : "no"],
        )),
        traffic.view()),
      channels(),
      pairs(c.client_properties) && card("What the client says of itself", h("div.padded", pairs(c.client_properties))),
    ]),
  ];
}
