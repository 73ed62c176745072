// Subscriptions to topics, of every protocol and on every broker.

import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { pace } from "../lib/page.js";
import { chosenVHost } from "../lib/session.js";
import { empty, heading, inVHost, link, nothing, show, small, status, unheard } from "../parts/blocks.js";
import { cutShort, searchBox } from "../parts/list.js";
import { numbers, table } from "../parts/table.js";

/** @import { Missing, Subscription } from "../types/insight.js" */

const shownTopics = 5;

/** @param {import("../lib/page.js").Page} page */
export function subscriptionsPage(page) {
  const filter = () => page.query.get("name") ?? "";
  const list = page.watch(/** @returns {Promise<{total: number, items: Subscription[], missing: Missing[]}>} */ () =>
    get(path("insight", "subscriptions", chosenVHost()), { name: filter(), limit: 100 }), pace.list);
  const search = searchBox("Filter subscriptions", filter(), (name) => {
    page.remember({ name });
    list.reload();
  });
  const title = "In the network";
  return () => [
    heading("Subscriptions", "Each is a queue that gets a copy of its topics. Open one to see its messages."),
    unheard(list.value?.missing ?? []),
    h("section.card", { "aria-label": title },
      h("div.card-head", h("h2", title, !!list.value?.total && h("span.count", count(list.value.total))), search),
      show(list, (found) => {
        if (found.total > 0) return [subscriptions(found.items), cutShort(found)];
        if (filter()) return nothing(`Nothing matches “${filter()}”.`);
        return empty("subscription", "Nobody subscribes to a topic", ["Subscribers of JMS, MQTT, STOMP, AMQP 1.0 and XMPP appear here, and so does any queue that is bound to ", h("code", "amq.topic"), "."]);
      })),
  ];
}

/** @param {Subscription[]} items */
function subscriptions(items) {
  return table(items, (s) => `${s.vhost} ${s.broker} ${s.name}`, [
    { title: "Queue", cell: (s) => [link(s.name, "queues", s.vhost, s.name), inVHost(s.vhost)] },
    {
      title: "Topics",
      kind: "wide",
      cell: (s) => [
        h("span.badges", s.topics.slice(0, shownTopics).map((topic) => h("code", topic))),
        s.topics.length > shownTopics && small(`and ${count(s.topics.length - shownTopics)} more`),
        s.selector && small(`where ${s.selector}`),
      ],
    },
    { title: "Broker", cell: (s) => s.broker },
    { title: "State", cell: (s) => [s.consumers > 0 ? status("Online", "good") : status("Offline", "plain"), small(s.durable && "durable")] },
    numbers("Ready", (s) => s.ready),
    numbers("Unacked", (s) => s.unacknowledged),
  ]);
}
