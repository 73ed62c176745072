// Where a queue's messages are, why they wait, and who takes them.

import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, rate, since } from "../lib/format.js";
import { pace } from "../lib/page.js";
import { badge, card, link, nothing, show, small, status, tiles, unheard } from "../parts/blocks.js";
import { Chart } from "../parts/chart.js";
import { icon } from "../parts/icons.js";
import { cutShort } from "../parts/list.js";
import { numbers, table } from "../parts/table.js";

/** @import { Consumer, Explanation, Part } from "../types/insight.js" */

const shownConsumers = 100;
const mildCauses = ["backlog", "unacknowledged", "delayed"];

/** @param {import("../lib/page.js").Page} page */
export function statusTab(page) {
  const { vhost, name } = page.params;
  const rates = new Chart("Message rates", ["Published", "Delivered", "Acknowledged"], rate);
  const depths = new Chart("Messages", ["Ready", "Unacknowledged"], count);
  const explanation = page.watch(async () => {
    /** @type {Explanation} */
    const e = await get(path("insight", "queues", vhost, name, "explain"));
    /** @param {"publish_rate" | "deliver_rate" | "ack_rate"} figure */
    const sum = (figure) => e.parts.reduce((total, part) => total + part[figure], 0);
    rates.add(sum("publish_rate"), sum("deliver_rate"), sum("ack_rate"));
    depths.add(e.totals.ready, e.totals.unacknowledged);
    return e;
  }, pace.live);
  const network = page.watch(/** @returns {Promise<{self: string}>} */ () => get(path("network")), pace.once);

  return () => show(explanation, (e) => [
    why(e),
    unheard(e.missing),
    e.parts.some((part) => part.stream) && h("p.notice.accent", "This queue is a stream. ", link("See its partitions and groups.", "streams", vhost, name)),
    tiles(
      ["Ready", count(e.totals.ready)],
      ["Unacknowledged", count(e.totals.unacknowledged)],
      e.totals.delayed > 0 && ["Delayed", count(e.totals.delayed)],
      ["Between brokers", count(between(e.totals))],
      e.totals.in_doubt > 0 && ["In doubt", count(e.totals.in_doubt)],
      ["Consumers", count(e.totals.consumers)],
    ),
    card("On each broker", parts(e.parts)),
    card("Consumers", consumers(e, network.value?.self)),
    h("div.columns", rates.view(), depths.view()),
  ]);
}

/** @param {import("../types/insight.js").Depth} depth */
const between = (depth) => depth.outboxed + depth.in_transit;

/** @param {Explanation} explanation */
function why({ summary, causes }) {
  const stuck = causes.some(({ cause }) => !mildCauses.includes(cause));
  return h("section.card.why", { class: stuck ? "warn" : "good", "aria-label": "Explanation" },
    icon(stuck ? "warning" : "good"),
    h("div",
      h("h2", summary),
      causes.map((cause) => h("div.cause", h("p", cause.text), cause.advice && h("p.muted", cause.advice)))));
}

/** @param {Part[]} all */
function parts(all) {
  return table(all, (part) => part.broker, [
    { title: "Broker", cell: (part) => [part.broker, " ", !part.declared && badge("outbox only")] },
    numbers("Ready", (part) => part.ready),
    numbers("Unacked", (part) => part.unacknowledged),
    numbers("Leaving", between),
    { title: "Oldest", kind: "number", cell: (part) => (part.oldest ? h("time", { title: part.oldest }, since(part.oldest)) : h("span.zero", "–")) },
    numbers("Size", (part) => part.bytes, { format: bytes }),
    numbers("Consumers", (part) => part.consumer_count),
    numbers("In", (part) => part.publish_rate, { format: rate }),
    numbers("Out", (part) => part.deliver_rate, { format: rate }),
  ]);
}

/** @param {Explanation} explanation @param {string | undefined} self The broker whose connections have pages here. */
function consumers({ parts, totals }, self) {
  /** @param {Consumer & {broker: string}} c */
  const client = (c) => (c.broker === self && c.connection ? link(c.client || c.connection, "connections", c.connection) : c.client || c.connection || c.tag);
  const all = parts.flatMap((part) => part.consumers.map((consumer) => ({ ...consumer, broker: part.broker })));
  if (all.length === 0) return nothing(totals.consumers > 0 ? "Its consumers are not yours to see." : "No broker has a consumer for this queue.");
  const items = all.toSorted((a, b) => Number(!a.stalled_since) - Number(!b.stalled_since)).slice(0, shownConsumers);
  return [
    table(items, (c) => `${c.broker} ${c.connection} ${c.tag}`, [
      { title: "Client", cell: (c) => [client(c), small([c.user, c.protocol].filter(Boolean).join(" · "))] },
      { title: "Broker", cell: (c) => c.broker },
      { title: "State", cell: consumerState },
      { title: "Selector", kind: "wide", cell: (c) => c.selector && h("code", c.selector) },
      numbers("Unacked", (c) => c.unacknowledged),
      { title: "Prefetch", kind: "number", cell: (c) => (c.prefetch ? count(c.prefetch) : "no limit") },
    ]),
    cutShort({ total: totals.consumers, items }, "Stalled ones come first."),
  ];
}

/** @param {Consumer} consumer */
function consumerState({ active, stalled_since }) {
  if (stalled_since) return status(`Stalled for ${since(stalled_since)}`, "warn");
  return active ? status("Active", "good") : status("Standing by", "plain");
}
