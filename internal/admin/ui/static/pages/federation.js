// Federation from start to finish: upstreams, the policies that use them, and the links that result.

import { create, get, path, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { pace } from "../lib/page.js";
import { chosenVHost, may } from "../lib/session.js";
import { exchangeLink } from "../parts/bindings.js";
import { badge, button, card, empty, heading, inVHost, link, nothing, pairs, show } from "../parts/blocks.js";
import { choice, nameField, row, textField, vhostField } from "../parts/fields.js";
import { openForm } from "../parts/form.js";
import { byName, pagedList } from "../parts/list.js";
import { PairsField } from "../parts/pairs-field.js";
import { rowActions, table } from "../parts/table.js";
import { ackModeField, carrierFigures, carrierState, deleteParameterButton, readURIs, restartButton, shownURIs, uriField } from "./carriers.js";
import { policyColumns, priorityField } from "./policies.js";

/** @import { Link, Parameter, Policy } from "../types/api.js" */

const component = "federation-upstream";
const settingExamples = {
  "max-hops": 1, "prefetch-count": 1000, "reconnect-delay": 5, expires: 3600000, "message-ttl": 3600000, "trust-user-id": true,
  exchange: "its name upstream", queue: "its name upstream", "queue-type": "quorum", "consumer-tag": "from-east",
};

/** @param {import("../lib/page.js").Page} page */
export function federationPage(page) {
  const links = may.monitor() && pagedList(page, {
    title: "Links",
    url: () => path("federation-links", chosenVHost()),
    filter: "Filter links",
    millis: pace.live,
    key: (/** @type {Link} */ l) => `${l.vhost} ${l.id}`,
    empty: () => empty("site", "Nothing is federated yet", "Add an upstream: the site that has the messages. Then add a policy. Each exchange or queue that it matches gets a link, which appears here."),
    columns: [
      { title: "Into", cell: (l) => [l.queue ? link(l.queue, "queues", l.vhost, l.queue) : exchangeLink(l.vhost, l.exchange ?? ""), " ", badge(l.type), inVHost(l.vhost)] },
      { title: "Upstream", sort: "upstream", cell: (l) => l.upstream },
      { title: "State", sort: "status", kind: "wide", cell: (l) => carrierState(l, l.status, l.error) },
      ...carrierFigures,
      rowActions((l) => restartButton("this link", () => path("federation-links", "vhost", l.vhost, l.id, l.node, "restart"))),
    ],
  });
  const setUp = may.setPolicies() && setUpView(page);
  return () => [heading("Federation", "Bring messages in from another site, which may be Weft or RabbitMQ."), links && links(), setUp && setUp()];
}

/** @param {import("../lib/page.js").Page} page */
function setUpView(page) {
  const upstreams = page.watch(/** @returns {Promise<Parameter[]>} */ () => get(path("parameters", component, chosenVHost())), pace.list);
  const policies = page.watch(/** @returns {Promise<Policy[]>} */ () => get(path("policies", chosenVHost())), pace.list);
  return () => {
    const known = upstreams.value ?? [];
    const federating = policies.value?.filter((p) => Object.keys(p.definition).some((key) => key.startsWith(component))) ?? [];
    return [
      card("Upstreams", show(upstreams, () => known.length === 0 ? nothing("An upstream is the address of another site, with a login there.") : table(known, byName, [
        { title: "Name", cell: (p) => [p.name, inVHost(p.vhost)] },
        { title: "Address", kind: "wide", cell: (p) => shownURIs(p.value.uri) },
        { title: "Settings", kind: "wide", cell: ({ value: { uri, ...rest } }) => pairs(rest) },
        rowActions((p) => [
          button("Edit", () => openUpstream(p), "small"),
          deleteParameterButton(p, "Its links stop. What waits upstream for federated exchanges is deleted."),
        ]),
      ])), button("Add upstream", () => openUpstream(), known.length === 0 ? "primary" : undefined)),
      card("Policies that federate",
        show(policies, () => federating.length === 0 ? nothing("A policy says which exchanges or queues use which upstreams.") : table(federating, byName, policyColumns("policies", true))),
        known.length > 0 && button("Add policy", () => openFederate(known), federating.length === 0 ? "primary" : undefined)),
    ];
  };
}

/** @param {Parameter} [old] */
function openUpstream(old) {
  const { uri, "ack-mode": ackMode, ...rest } = old?.value ?? {};
  const settings = new PairsField("More settings", settingExamples, rest);
  openForm({
    title: old ? "Edit the upstream" : "Add an upstream",
    verb: "Save upstream",
    fields: (values) => [
      vhostField(old?.vhost),
      nameField(old?.name),
      uriField("Address", "uri", uri, "Use amqps:// for TLS. Put spaces between the addresses of a cluster's nodes."),
      ackModeField(ackMode),
      settings.view(values),
    ],
    async act(values) {
      const url = path("parameters", component, values.text("vhost"), values.text("name"));
      const value = { ...settings.read(values), uri: readURIs(values.text("uri"), uri), "ack-mode": values.text("ack-mode") };
      await (old ? send("PUT", url, { value }) : create(url, { value }));
      return "The upstream was saved.";
    },
  });
}

/** @param {Parameter[]} upstreams */
function openFederate(upstreams) {
  const vhosts = [...new Set(upstreams.map((p) => p.vhost))];
  openForm({
    title: "Add a policy that federates",
    verb: "Save policy",
    fields: (values) => [
      vhosts.length > 1 ? choice("Virtual host", "vhost", vhosts) : vhostField(vhosts[0]),
      nameField(),
      row(choice("Federate the", "apply-to", ["exchanges", "queues"]), textField("Whose names match", "pattern", { required: true, placeholder: "^events$" })),
      h("p.hint", values.text("apply-to") === "queues"
        ? "A queue pulls from upstream while it is empty and has a consumer with room."
        : "An exchange gets a copy of each upstream message that its bindings want."),
      choice("From", "upstream", [["", "All upstreams"], ...upstreams.filter((p) => p.vhost === values.text("vhost")).map((p) => p.name)]),
      priorityField(0),
    ],
    async act(values) {
      await create(path("policies", values.text("vhost"), values.text("name")), {
        pattern: values.text("pattern"),
        "apply-to": values.text("apply-to"),
        priority: values.number("priority"),
        definition: values.text("upstream") ? { "federation-upstream": values.text("upstream") } : { "federation-upstream-set": "all" },
      });
      return "The policy was saved.";
    },
  });
}
