// One queue, across the network: its heading and its tabs.

import { href } from "../lib/address.js";
import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { pace } from "../lib/page.js";
import { bindingList } from "../parts/bindings.js";
import { back, button, card, facts, heading, link, nothing, pairs, show } from "../parts/blocks.js";
import { openPublish } from "../parts/publish.js";
import { tracer } from "../parts/tracer.js";
import { openDelete, openMove, openPurge } from "./queue-actions.js";
import { messagesTab } from "./queue-messages.js";
import { statusTab } from "./queue-status.js";
import { queueFeatures } from "./queues.js";

/** @import { Page } from "../lib/page.js" */

const tabs = [
  { name: "", title: "Status", open: statusTab },
  { name: "messages", title: "Messages", open: messagesTab },
  { name: "trace", title: "Trace", open: (/** @type {Page} */ page) => tracer(page, { vhost: page.params.vhost, destination: page.params.name }) },
  { name: "settings", title: "Settings", open: settingsTab },
];

/** @param {Page} page */
export function queuePage(page) {
  const { vhost, name } = page.params;
  const chosen = tabs.find((tab) => tab.name === page.params.tab) ?? tabs[0];
  const content = chosen.open(page);
  const onMap = `${href("map")}?${new URLSearchParams({ vhost, kind: "queue", name })}`;
  return () => [
    back("Queues", "queues"),
    heading(name, [`Queue in the virtual host ${vhost} · `, h("a", { href: onMap }, "Show on the map")],
      button("Publish", () => openPublish(vhost, "amq.default", name), "primary"),
      button("Move", () => openMove(vhost, name)),
      button("Purge", () => openPurge(vhost, name), "danger"),
      button("Delete", () => openDelete(vhost, name), "danger")),
    h("nav.tabs", { "aria-label": "Views of the queue" }, tabs.map((tab) =>
      h("a", { href: href("queues", vhost, name, ...(tab.name ? [tab.name] : [])), "aria-current": tab === chosen && "page" }, tab.title))),
    content(),
  ];
}

/** @param {Page} page */
function settingsTab(page) {
  const { vhost, name } = page.params;
  const queue = page.watch(/** @returns {Promise<import("../types/api.js").Queue>} */ () => get(path("queues", vhost, name), { disable_stats: true }), pace.list);
  const bindings = bindingList(page, "Bindings", () => path("queues", vhost, name, "bindings"),
    { vhost, destination: name, destination_type: "queue" }, "No exchange on this broker is bound to it.");
  return () => [
    card("Declaration", queue.error?.status === 404 ? nothing("This broker has no part of the queue. Its settings are on the brokers that do.") : show(queue, (q) => facts(
      ["Features", queueFeatures(q)],
      ["Arguments", pairs(q.arguments)],
      ["Policy", q.policy && link(q.policy, "policies")],
      ["Operator policy", q.operator_policy && link(q.operator_policy, "policies")],
      ["Set by policies", pairs(q.effective_policy_definition)],
    ))),
    bindings(),
  ];
}
