// The list of exchanges, and the page of one.

import { go } from "../lib/address.js";
import { create, get, path, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { rate } from "../lib/format.js";
import { pace } from "../lib/page.js";
import { chosenVHost } from "../lib/session.js";
import { bindingList, defaultExchange, exchangeLink } from "../parts/bindings.js";
import { back, badge, button, card, empty, facts, heading, inVHost, pairs, show } from "../parts/blocks.js";
import { Chart } from "../parts/chart.js";
import { checkbox, choice, nameField, vhostField } from "../parts/fields.js";
import { confirm, openForm } from "../parts/form.js";
import { byName, pagedList } from "../parts/list.js";
import { PairsField } from "../parts/pairs-field.js";
import { openPublish } from "../parts/publish.js";
import { numbers } from "../parts/table.js";

/** @import { Exchange } from "../types/api.js" */
/** @import { Page } from "../lib/page.js" */

/** @type {Record<string, string>} */
const types = {
  direct: "routes by the whole key",
  topic: "routes by a pattern of the key",
  fanout: "routes to every binding",
  headers: "routes by headers",
};

/** @param {Exchange} x */
function features(x) {
  const all = [x.durable ? "durable" : "transient", x.auto_delete && "auto-delete", x.internal && "internal"];
  return h("span.badges", all.map((feature) => feature && badge(feature)), x.policy && badge(`policy: ${x.policy}`, "accent"));
}

/** @param {Page} page */
export function exchangesPage(page) {
  const list = pagedList(page, {
    title: "On this broker",
    url: () => path("exchanges", chosenVHost()),
    filter: "Filter exchanges",
    key: /** @type {(x: Exchange) => string} */ (byName),
    empty: () => empty("exchange", "No exchanges to show", "Your user has permissions in no virtual host."),
    columns: [
      { title: "Name", sort: "name", cell: (x) => [exchangeLink(x.vhost, x.name), inVHost(x.vhost)] },
      { title: "Type", sort: "type", cell: (x) => x.type },
      { title: "Features", kind: "wide", cell: features },
      numbers("In", (x) => x.message_stats?.publish_in_details?.rate, { format: rate, sort: "message_stats.publish_in_details.rate" }),
      numbers("Routed", (x) => x.message_stats?.publish_out_details?.rate, { format: rate, sort: "message_stats.publish_out_details.rate" }),
    ],
  });
  return () => [heading("Exchanges", "An exchange keeps nothing. Its bindings say which queues get each message.", button("Add exchange", openAddExchange, "primary")), list()];
}

/** @param {Page} page */
export function exchangePage(page) {
  const { vhost, name } = page.params;
  const rates = new Chart("Message rates", ["Published", "Routed"], rate);
  const exchange = page.watch(async () => {
    /** @type {Exchange} */
    const x = await get(path("exchanges", vhost, name));
    rates.add(x.message_stats?.publish_in_details?.rate, x.message_stats?.publish_out_details?.rate);
    return x;
  }, pace.live);
  const outward = bindingList(page, "Routes to", () => path("exchanges", vhost, name, "bindings", "source"),
    { vhost, source: name }, "Nothing on this broker is bound to it.");
  const inward = bindingList(page, "Gets messages from", () => path("exchanges", vhost, name, "bindings", "destination"),
    { vhost, destination: name, destination_type: "exchange" }, "No other exchange routes to it.");
  const remove = () => confirm("Delete", name, "Its bindings on this broker go with it. Queues and their messages stay.", async () => {
    await send("DELETE", path("exchanges", vhost, name));
    go("exchanges");
    return "The exchange was deleted.";
  });
  return () => [
    back("Exchanges", "exchanges"),
    heading(name === defaultExchange ? "The default exchange" : name, `Exchange in the virtual host ${vhost}`,
      exchange.value?.internal === false && button("Publish", () => openPublish(vhost, name), "primary"),
      exchange.value && !name.startsWith("amq.") && button("Delete", remove, "danger")),
    show(exchange, (x) => [
      h("div.columns",
        card("Declaration", facts(["Type", [x.type, types[x.type] && h("span.muted", `, which ${types[x.type]}`)]], ["Features", features(x)], ["Arguments", pairs(x.arguments)])),
        rates.view()),
      outward(),
      name !== defaultExchange && inward(),
    ]),
  ];
}

function openAddExchange() {
  const args = new PairsField("Arguments", { "alternate-exchange": "unrouted" });
  openForm({
    title: "Add an exchange",
    verb: "Add exchange",
    fields: (values) => [
      vhostField(),
      nameField(),
      choice("Type", "type", Object.entries(types).map(([type, what]) => [type, `${type}: ${what}`])),
      checkbox("Durable", "durable", { checked: true, hint: "It outlasts a restart." }),
      checkbox("Auto-delete", "auto_delete", { hint: "It is deleted with its last binding." }),
      checkbox("Internal", "internal", { hint: "Only other exchanges can publish to it." }),
      args.view(values),
    ],
    async act(values) {
      const names = ["exchanges", values.text("vhost"), values.text("name")];
      const [durable, auto_delete, internal] = ["durable", "auto_delete", "internal"].map(values.flag);
      await create(path(...names), { type: values.text("type"), durable, auto_delete, internal, arguments: args.read(values) });
      go(...names);
      return "The exchange was added.";
    },
  });
}
