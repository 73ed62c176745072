// The list of queues: this broker's, and those that only other brokers have.

import { go } from "../lib/address.js";
import { create, get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, rate } from "../lib/format.js";
import { pace } from "../lib/page.js";
import { chosenVHost } from "../lib/session.js";
import { badge, button, empty, heading, inVHost, link } from "../parts/blocks.js";
import { checkbox, nameField, vhostField } from "../parts/fields.js";
import { openForm } from "../parts/form.js";
import { byName, cutShort, pagedList, searchBox } from "../parts/list.js";
import { PairsField } from "../parts/pairs-field.js";
import { numbers, table } from "../parts/table.js";

/** @import { Queue } from "../types/api.js" */
/** @import { Destination } from "../types/insight.js" */

const argumentExamples = {
  "x-message-ttl": 60000, "x-expires": 3600000, "x-max-length": 100000, "x-max-length-bytes": 1073741824, "x-overflow": "reject-publish",
  "x-dead-letter-exchange": "dead-letters", "x-dead-letter-routing-key": "failed", "x-delivery-limit": 5, "x-max-priority": 9,
  "x-single-active-consumer": true, "x-queue-type": "quorum",
};

/** @param {import("../lib/page.js").Page} page */
export function queuesPage(page) {
  const [published, delivered] = ["message_stats.publish_details.rate", "message_stats.deliver_get_details.rate"];
  const local = pagedList(page, {
    title: "On this broker",
    url: () => path("queues", chosenVHost()),
    fields: `vhost,name,type,durable,exclusive,auto_delete,policy,consumers,messages_ready,messages_unacknowledged,${published},${delivered}`,
    flags: { hide_internal: true },
    key: /** @type {(q: Queue) => string} */ (byName),
    empty: () => empty("queue", "No queues on this broker", ["A client makes one by declaring or using it, as ", h("code", "echo hello | weft send greetings"), " does."]),
    columns: [
      { title: "Name", sort: "name", cell: (q) => [link(q.name, "queues", q.vhost, q.name), inVHost(q.vhost)] },
      { title: "Features", kind: "wide", cell: queueFeatures },
      numbers("Ready", (q) => q.messages_ready, { sort: "messages_ready" }),
      numbers("Unacked", (q) => q.messages_unacknowledged, { sort: "messages_unacknowledged" }),
      numbers("Consumers", (q) => q.consumers, { sort: "consumers" }),
      numbers("In", (q) => q.message_stats?.publish_details?.rate, { format: rate, sort: published }),
      numbers("Out", (q) => q.message_stats?.deliver_get_details?.rate, { format: rate, sort: delivered }),
    ],
  });
  const remote = remoteQueues(page);
  const search = searchBox("Find a queue anywhere", page.query.get("name") ?? "", (name) => {
    page.remember({ name, page: "" });
    page.refresh();
  });
  return () => [heading("Queues", "Open one to see its messages on every broker, and why they wait.", search, button("Add queue", openAddQueue, "primary")), local(), remote()];
}

/** @param {Queue} q */
export function queueFeatures(q) {
  const features = [q.type !== "classic" && q.type, q.durable ? "durable" : "transient", q.exclusive && "exclusive", q.auto_delete && "auto-delete"];
  return h("span.badges", features.map((feature) => feature && badge(feature)), q.policy && badge(`policy: ${q.policy}`, "accent"));
}

/** @param {import("../lib/page.js").Page} page */
function remoteQueues(page) {
  const list = page.watch(/** @returns {Promise<{total: number, items: Destination[]}>} */ () =>
    get(path("insight", "destinations", chosenVHost()), { kind: "queue", elsewhere: true, name: page.query.get("name") ?? "", limit: 50 }), 2 * pace.list);
  const title = "Only on other brokers";
  return () => !!list.value?.total && h("section.card", { "aria-label": title },
    h("div.card-head", h("h2", title, h("span.count", count(list.value.total)))),
    table(list.value.items, byName, [
      { title: "Name", cell: (q) => [link(q.name, "queues", q.vhost, q.name), inVHost(q.vhost)] },
      { title: "Brokers", cell: (q) => someOf(q.brokers ?? []) },
      numbers("Consumers", (q) => q.consumers),
    ]),
    cutShort(list.value));
}

/** @param {string[]} names */
const someOf = (names, shown = 5) => names.slice(0, shown).join(", ") + (names.length > shown ? ` and ${names.length - shown} more` : "");

function openAddQueue() {
  const args = new PairsField("Arguments", argumentExamples);
  openForm({
    title: "Add a queue",
    verb: "Add queue",
    fields: (values) => [
      vhostField(),
      nameField(),
      checkbox("Durable", "durable", { checked: true, hint: "It outlasts a restart, with its persistent messages." }),
      checkbox("Auto-delete", "auto_delete", { hint: "It is deleted when its last consumer leaves." }),
      args.view(values),
    ],
    async act(values) {
      const names = ["queues", values.text("vhost"), values.text("name")];
      await create(path(...names), { durable: values.flag("durable"), auto_delete: values.flag("auto_delete"), arguments: args.read(values) });
      go(...names);
      return "The queue was added.";
    },
  });
}
