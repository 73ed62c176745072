// Virtual hosts.

import { create, path, send } from "../lib/api.js";
import { rate } from "../lib/format.js";
import { badge, button, empty, heading, small } from "../parts/blocks.js";
import { checkbox, choice, nameField, textField } from "../parts/fields.js";
import { openForm } from "../parts/form.js";
import { pagedList } from "../parts/list.js";
import { numbers, rowActions } from "../parts/table.js";

/** @import { VHost } from "../types/api.js" */

/** @param {import("../lib/page.js").Page} page */
export function vhostsPage(page) {
  const list = pagedList(page, {
    title: "On this broker",
    url: () => path("vhosts"),
    filter: "Filter virtual hosts",
    key: (/** @type {VHost} */ v) => v.name,
    empty: () => empty("vhost", "No virtual hosts", "Clients need one to connect to. Most expect it to be named /."),
    columns: [
      { title: "Name", sort: "name", cell: (v) => [v.name, " ", v.protected_from_deletion && badge("protected"), small(v.description)] },
      { title: "Default queue type", cell: (v) => v.default_queue_type },
      numbers("Ready", (v) => v.messages_ready, { sort: "messages_ready" }),
      numbers("Unacked", (v) => v.messages_unacknowledged, { sort: "messages_unacknowledged" }),
      numbers("In", (v) => v.message_stats?.publish_details?.rate, { format: rate }),
      numbers("Out", (v) => v.message_stats?.deliver_get_details?.rate, { format: rate }),
      rowActions((v) => [button("Edit", () => openVHost(v), "small"), !v.protected_from_deletion && button("Delete", () => openDelete(v.name), "small danger")]),
    ],
  });
  return () => [heading("Virtual hosts", "Each has its own queues, exchanges, policies and permissions.", button("Add virtual host", () => openVHost(), "primary")), list()];
}

/** @param {VHost} [old] */
function openVHost(old) {
  openForm({
    title: old ? "Edit the virtual host" : "Add a virtual host",
    verb: "Save virtual host",
    fields: () => [
      nameField(old?.name),
      textField("Description", "description", { value: old?.description }),
      choice("Default queue type", "type", [...new Set(["classic", "quorum", old?.default_queue_type ?? "classic"])], { value: old?.default_queue_type }),
      checkbox("Protect it from deletion", "protected", { checked: old?.protected_from_deletion }),
    ],
    async act(values) {
      const url = path("vhosts", values.text("name"));
      const vhost = { description: values.text("description"), default_queue_type: values.text("type"), tags: old?.tags };
      await (old ? send("PUT", url, vhost) : create(url, vhost));
      if (values.flag("protected") !== Boolean(old?.protected_from_deletion)) {
        await send(values.flag("protected") ? "POST" : "DELETE", `${url}/deletion/protection`);
      }
      return "The virtual host was saved.";
    },
  });
}

/** @param {string} name */
function openDelete(name) {
  openForm({
    title: `Delete ${name}?`,
    about: "All its queues, messages, exchanges and policies on this broker are deleted, and its clients are disconnected. This cannot be undone.",
    verb: "Delete",
    danger: true,
    fields: () => textField("Type its name to confirm", "name", { required: true }),
    async act(values) {
      if (values.text("name") !== name) throw new Error(`Its name is ${name}.`);
      await send("DELETE", path("vhosts", name));
      return "The virtual host was deleted.";
    },
  });
}
