// Export and import of everything but messages, in RabbitMQ's format.

import { path, request, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { chosenVHost, me } from "../lib/session.js";
import { button, empty, heading } from "../parts/blocks.js";
import { choice, textField } from "../parts/fields.js";
import { openForm } from "../parts/form.js";

const downloadMillis = 60_000;

export function definitionsPage() {
  return () => [
    heading("Definitions", "Users, virtual hosts, queues, exchanges, bindings, policies, upstreams and shovels, in one file. It holds no messages."),
    h("div.columns",
      h("section.card", empty("file", "Export", "Download what this broker defines. Keep the file as a record, or import it on another Weft or on RabbitMQ.", button("Export definitions", openExport))),
      h("section.card", empty("plus", "Import", "Add what a file from Weft or RabbitMQ defines. Nothing is deleted, and a file with a fault changes nothing.", button("Import definitions", openImport)))),
  ];
}

/** @param {string} label */
const scopeField = (label) =>
  choice(label, "vhost", [["", "The whole broker"], ...me.vhosts.map((name) => /** @type {[string, string]} */ ([name, `The virtual host ${name}`]))], { value: chosenVHost() });

function openExport() {
  openForm({
    title: "Export definitions",
    about: "Keep the file private. It can hold password hashes, and the passwords of upstreams and shovels.",
    verb: "Download",
    fields: () => scopeField("Of"),
    async act(values) {
      const file = await (await request(path("definitions", values.text("vhost") || undefined), {})).blob();
      const anchor = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: `${me.site}-definitions.json` });
      anchor.click();
      setTimeout(() => URL.revokeObjectURL(anchor.href), downloadMillis);
    },
  });
}

function openImport() {
  openForm({
    title: "Import definitions",
    about: "Users, policies and parameters of the same name are replaced.",
    verb: "Import",
    fields: () => [textField("File", "file", { type: "file", accept: ".json,application/json", required: true }), scopeField("Into")],
    async act(values) {
      await send("POST", path("definitions", values.text("vhost") || undefined), values.data.get("file"));
      return "The definitions were imported.";
    },
  });
}
