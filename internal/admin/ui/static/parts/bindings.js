// The bindings to or from a queue or an exchange.

import { path, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { badge, button, link, nothing, pairs } from "./blocks.js";
import { choice, row, textField } from "./fields.js";
import { confirm, openForm } from "./form.js";
import { pagedList } from "./list.js";
import { PairsField } from "./pairs-field.js";
import { rowActions } from "./table.js";

/** @import { Binding } from "../types/api.js" */
/** @import { Page } from "../lib/page.js" */
/** @typedef {Pick<Binding, "vhost"> & Partial<Binding>} Ends */

/** The API's name for the exchange whose own is empty. */
export const defaultExchange = "amq.default";

/** @param {string} vhost @param {string} name */
export const exchangeLink = (vhost, name) => link(name || "(default)", "exchanges", vhost, name || defaultExchange);

/** @param {string} vhost @param {string} source @param {string} type @param {string} destination @param {string} [key] */
const bindingPath = (vhost, source, type, destination, key) => path("bindings", vhost, "e", source, type[0], destination, key);

/**
 * Returns the view of the bindings that have the given end.
 * @param {Page} page @param {string} title @param {() => string} url @param {Ends} ends @param {string} whenEmpty
 */
export function bindingList(page, title, url, ends, whenEmpty) {
  const outward = ends.source !== undefined;
  /** @param {Binding} b */
  const target = (b) => (b.destination_type === "queue" ? link(b.destination, "queues", b.vhost, b.destination) : [exchangeLink(b.vhost, b.destination), " ", badge("exchange")]);
  return pagedList(page, {
    title,
    url,
    prefix: outward ? "out-" : "in-",
    key: (/** @type {Binding} */ b) => `${b.source} ${b.destination_type} ${b.destination} ${b.properties_key}`,
    actions: ![ends.source, ends.destination].includes(defaultExchange) && button("Add binding", () => openBind(ends), "small"),
    empty: () => nothing(whenEmpty),
    columns: [
      outward ? { title: "To", cell: target } : { title: "From", cell: (b) => exchangeLink(b.vhost, b.source) },
      { title: "Routing key", cell: (b) => b.routing_key && h("code", b.routing_key) },
      { title: "Arguments", kind: "wide", cell: (b) => pairs(b.arguments) },
      rowActions((b) => b.source && button("Unbind", () => openUnbind(b), "small danger")),
    ],
  });
}

/** @param {Ends} ends */
function openBind({ vhost, source, destination, destination_type }) {
  const args = new PairsField("Arguments", { "x-match": "all" });
  openForm({
    title: source === undefined ? `Bind to ${destination}` : `Bind from ${source}`,
    verb: "Bind",
    fields: (values) => [
      source === undefined
        ? textField("From exchange", "source", { required: true })
        : row(textField("To", "destination", { required: true }), choice("Which is", "type", [["queue", "a queue"], ["exchange", "an exchange"]])),
      textField("Routing key", "key", { hint: "For a topic exchange, * stands for one word and # for any number." }),
      args.view(values),
    ],
    async act(values) {
      const url = bindingPath(vhost, source ?? values.text("source"), destination_type ?? values.text("type"), destination ?? values.text("destination"));
      await send("POST", url, { routing_key: values.text("key"), arguments: args.read(values) });
      return "The binding was added.";
    },
  });
}

/** @param {Binding} b */
function openUnbind(b) {
  confirm("Unbind", `${b.destination} from ${b.source}`, "New messages no longer take this way. Those that have arrived stay.", async () => {
    await send("DELETE", bindingPath(b.vhost, b.source, b.destination_type, b.destination, b.properties_key));
    return "The binding was removed.";
  });
}
