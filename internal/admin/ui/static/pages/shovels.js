// Shovels: how they run, and how they are set up.

import { create, path, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { pace } from "../lib/page.js";
import { chosenVHost, may } from "../lib/session.js";
import { button, empty, heading, inVHost, nothing } from "../parts/blocks.js";
import { choice, nameField, row, textField, vhostField } from "../parts/fields.js";
import { openForm } from "../parts/form.js";
import { byName, pagedList } from "../parts/list.js";
import { PairsField } from "../parts/pairs-field.js";
import { rowActions } from "../parts/table.js";
import { ackModeField, carrierFigures, carrierState, deleteParameterButton, readURIs, restartButton, shownURIs, uriField } from "./carriers.js";

/** @import { Parameter, Shovel, Table } from "../types/api.js" */
/** @import { Values } from "../parts/form.js" */
/** @typedef {"src" | "dest"} End */

const settingExamples = { "src-prefetch-count": 1000, "reconnect-delay": 5, "dest-add-forward-headers": true, "src-delete-after": 1000, "dest-queue-args": { "x-queue-type": "quorum" } };
const keysWithFields = /^(ack-mode|(src|dest)-(uri|queue|exchange|exchange-key))$/;

/** @param {import("../lib/page.js").Page} page */
export function shovelsPage(page) {
  const running = may.monitor() && pagedList(page, {
    title: "Status",
    url: () => path("shovels", chosenVHost()),
    filter: "Filter shovels",
    millis: pace.live,
    key: /** @type {(s: Shovel) => string} */ (byName),
    empty: () => empty("shovel", "No shovel is running", "Add one to drain an old broker's queue, or to copy an exchange's messages to another site."),
    columns: [
      { title: "Name", sort: "name", cell: (s) => [s.name, inVHost(s.vhost)] },
      { title: "State", sort: "state", kind: "wide", cell: (s) => carrierState(s, s.state, s.reason) },
      ...carrierFigures,
      rowActions((s) => restartButton(s.name, () => path("shovels", "vhost", s.vhost, s.name, "restart"))),
    ],
  });
  const defined = may.setPolicies() && pagedList(page, {
    title: "Set-up",
    url: () => path("parameters", "shovel", chosenVHost()),
    prefix: "set-up-",
    key: /** @type {(p: Parameter) => string} */ (byName),
    empty: () => nothing("Each shovel's source and destination are shown here."),
    columns: [
      { title: "Name", cell: (p) => [p.name, inVHost(p.vhost)] },
      { title: "From", kind: "wide", cell: (p) => shownEnd(p.value, "src") },
      { title: "To", kind: "wide", cell: (p) => shownEnd(p.value, "dest") },
      rowActions((p) => [button("Edit", () => openShovel(p), "small"), deleteParameterButton(p, "It stops. Messages in a source queue stay there.")]),
    ],
  });
  return () => [
    heading("Shovels", "A shovel consumes in one place and publishes in another.", defined && button("Add shovel", () => openShovel(), "primary")),
    running && running(),
    defined && defined(),
  ];
}

/** Returns "queue", "exchange", or "" where each message keeps its own exchange. @param {Table} value @param {End} end */
const kindOf = (value, end) => ["queue", "exchange"].find((kind) => `${end}-${kind}` in value) ?? "";

/** @param {Table} value @param {End} end */
function shownEnd(value, end) {
  const kind = kindOf(value, end);
  return [h("div", kind ? `${kind} ${value[`${end}-${kind}`]}` : "each message's own exchange"), shownURIs(value[`${end}-uri`])];
}

/** @param {End} end @param {string} title @param {Table} old @param {Values} values */
function endFields(end, title, old, values) {
  const kind = values.text(`${end}-kind`);
  /** @type {[string, string][]} */
  const kinds = [["queue", "A queue"], ["exchange", "An exchange"]];
  if (end === "dest") kinds.push(["", "Each message's own exchange"]);
  return h("fieldset.group",
    h("legend", title),
    uriField("Address", `${end}-uri`, old[`${end}-uri`], "Write amqp:// for this broker, or amqp:///NAME for its virtual host NAME."),
    row(
      choice("Kind", `${end}-kind`, kinds, { value: kindOf(old, end) }),
      kind && textField(kind === "queue" ? "Queue" : "Exchange", `${end}-name`, { required: kind === "queue", value: String(old[`${end}-${kindOf(old, end)}`] ?? "") }),
      kind !== "queue" && textField("Routing key", `${end}-key`, { value: String(old[`${end}-exchange-key`] ?? "") })));
}

/** @param {End} end @param {Table} old @param {Values} values */
function readEnd(end, old, values) {
  const [kind, key, keyName] = [values.text(`${end}-kind`), values.text(`${end}-key`), `${end}-exchange-key`];
  return {
    [`${end}-uri`]: readURIs(values.text(`${end}-uri`), old[`${end}-uri`]),
    ...(kind && { [`${end}-${kind}`]: values.text(`${end}-name`) }),
    ...(kind !== "queue" && (key || old[keyName] === "") && { [keyName]: key }), // With no key, a message keeps its own.
  };
}

/** @param {Parameter} [old] */
function openShovel(old) {
  const value = old?.value ?? { "src-queue": "", "dest-queue": "", "dest-uri": "amqp://" };
  const settings = new PairsField("More settings", settingExamples, Object.fromEntries(Object.entries(value).filter(([key]) => !keysWithFields.test(key))));
  openForm({
    title: old ? "Edit the shovel" : "Add a shovel",
    verb: "Save shovel",
    fields: (values) => [
      vhostField(old?.vhost),
      nameField(old?.name),
      endFields("src", "Source", value, values),
      endFields("dest", "Destination", value, values),
      ackModeField(value["ack-mode"]),
      settings.view(values),
    ],
    async act(values) {
      const url = path("parameters", "shovel", values.text("vhost"), values.text("name"));
      const body = { value: { ...settings.read(values), ...readEnd("src", value, values), ...readEnd("dest", value, values), "ack-mode": values.text("ack-mode") } };
      await (old ? send("PUT", url, body) : create(url, body));
      return "The shovel was saved.";
    },
  });
}
