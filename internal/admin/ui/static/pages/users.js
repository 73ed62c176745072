// Users, their tags, and their permissions in each virtual host.

import { go } from "../lib/address.js";
import { create, get, path, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { pace } from "../lib/page.js";
import { me } from "../lib/session.js";
import { back, badge, button, card, empty, facts, heading, link, nothing, show } from "../parts/blocks.js";
import { checkbox, choice, nameField, textField, vhostField } from "../parts/fields.js";
import { confirm, openForm } from "../parts/form.js";
import { pagedList } from "../parts/list.js";
import { rowActions, table } from "../parts/table.js";

/** @import { Permission, User } from "../types/api.js" */
/** @import { Page } from "../lib/page.js" */

/** @type {Record<string, string>} */
const tagMeanings = {
  management: "Uses the console in its own virtual hosts.",
  policymaker: "Also sets policies, upstreams and shovels there.",
  monitoring: "Also sees every connection, link and node.",
  administrator: "Does everything.",
  link: "Other brokers may link as this user.",
  impersonator: "Publishes under another user's id.",
};
const everything = { configure: ".*", write: ".*", read: ".*" };

/** @param {User} user */
const tags = (user) => (user.tags.length > 0 ? h("span.badges", user.tags.map((tag) => badge(tag, tag === "administrator" ? "accent" : "plain"))) : h("span.muted", "none"));
/** @param {User} user */
const password = (user) => (user.password_hash ? "set" : h("span.muted", "none"));

/** @param {Page} page */
export function usersPage(page) {
  const list = pagedList(page, {
    title: "On this broker",
    url: () => path("users"),
    filter: "Filter users",
    key: (/** @type {User} */ user) => user.name,
    empty: () => empty("user", "No named users", "This broker admits clients without checking a name."),
    columns: [
      { title: "Name", sort: "name", cell: (user) => [link(user.name, "users", user.name), " ", user.name === me.name && badge("you")] },
      { title: "Tags", kind: "wide", cell: tags },
      { title: "Password", cell: password },
    ],
  });
  return () => [heading("Users", "The same users log in over every protocol. Tags open the console.", button("Add user", () => openUser(), "primary")), list()];
}

/** @param {Page} page */
export function userPage(page) {
  const { name } = page.params;
  const user = page.watch(/** @returns {Promise<User>} */ () => get(path("users", name)), pace.list);
  const permissions = page.watch(/** @returns {Promise<Permission[]>} */ () => get(path("users", name, "permissions")), pace.list);
  const remove = () => confirm("Delete", name, name === me.name ? "This is your own user. You will be logged out for good." : "Its connections are closed, and it cannot log in again.", async () => {
    await send("DELETE", path("users", name));
    go("users");
    return "The user was deleted.";
  });
  /** @param {Permission} p */
  const revoke = (p) => confirm("Revoke", `access to ${p.vhost}`, `${name} can no longer use this virtual host.`, async () => {
    await send("DELETE", path("permissions", p.vhost, name));
    return "The permissions were revoked.";
  });
  /** @param {string} pattern */
  const names = (pattern) => (pattern ? h("code", pattern) : h("span.muted", "nothing"));
  return () => [
    back("Users", "users"),
    heading(name, "User", user.value && [button("Edit", () => openUser(user.value)), button("Delete", remove, "danger")]),
    show(user, (u) => [
      card("Login", facts(["Tags", tags(u)], ["Password", password(u)])),
      card("Permissions", show(permissions, (all) => all.length === 0 ? nothing("This user can enter no virtual host yet.") : table(all, (p) => p.vhost, [
        { title: "Virtual host", cell: (p) => p.vhost },
        { title: "Configure", cell: (p) => names(p.configure) },
        { title: "Write", cell: (p) => names(p.write) },
        { title: "Read", cell: (p) => names(p.read) },
        rowActions((p) => [button("Edit", () => openPermission(name, p), "small"), button("Revoke", () => revoke(p), "small danger")]),
      ])), button("Grant permissions", () => openPermission(name), "small")),
    ]),
  ];
}

/** @param {User} [old] */
function openUser(old) {
  const offered = new Set([...Object.keys(tagMeanings), ...(old?.tags ?? [])]);
  openForm({
    title: old ? "Edit the user" : "Add a user",
    verb: "Save user",
    fields: () => [
      nameField(old?.name),
      textField("Password", "password", { type: "password", autocomplete: "new-password", required: !old, hint: old && "Leave it empty to keep the one it has." }),
      !old && choice("Give all permissions in", "vhost", [["", "No virtual host yet"], ...me.vhosts]),
      h("fieldset.field.checks", h("legend", "Tags"), [...offered].map((tag) => checkbox(tag, "tag", { value: tag, checked: old?.tags.includes(tag), hint: tagMeanings[tag] }))),
    ],
    async act(values) {
      const [name, vhost] = [values.text("name"), values.text("vhost")];
      const secret = values.text("password") ? { password: values.text("password") } : { password_hash: old?.password_hash };
      const user = { ...secret, tags: values.all("tag"), permissions: vhost ? { [vhost]: everything } : undefined };
      await (old ? send("PUT", path("users", name), user) : create(path("users", name), user));
      go("users", name);
      return "The user was saved.";
    },
  });
}

/** @param {string} user @param {Permission} [old] */
function openPermission(user, old) {
  const { configure, write, read } = old ?? everything;
  openForm({
    title: old ? `Permissions of ${user} in ${old.vhost}` : `Grant permissions to ${user}`,
    about: "Each is a regular expression over the names of queues and exchanges. An empty one grants nothing.",
    verb: "Save permissions",
    fields: () => [
      vhostField(old?.vhost),
      textField("Configure", "configure", { value: configure, hint: "Declare and delete." }),
      textField("Write", "write", { value: write, hint: "Publish." }),
      textField("Read", "read", { value: read, hint: "Consume, browse and purge." }),
    ],
    async act(values) {
      const [vhost, rights] = [values.text("vhost"), Object.fromEntries(Object.keys(everything).map((right) => [right, values.text(right)]))];
      const url = path("permissions", vhost, user);
      await (old ? send("PUT", url, rights) : create(url, rights, `${user} has permissions in ${vhost} already. Edit those, or choose another virtual host.`));
      return "The permissions were saved.";
    },
  });
}
