// Policies, and the operator policies that bound them.

import { create, path, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { chosenVHost, may } from "../lib/session.js";
import { button, empty, heading, inVHost, nothing, pairs } from "../parts/blocks.js";
import { choice, nameField, numberField, row, textField, vhostField } from "../parts/fields.js";
import { confirm, openForm } from "../parts/form.js";
import { byName, pagedList } from "../parts/list.js";
import { PairsField } from "../parts/pairs-field.js";
import { numbers, rowActions } from "../parts/table.js";

/** @import { Policy } from "../types/api.js" */
/** @typedef {"policies" | "operator-policies"} Kind */

const limits = { "max-length": 100000, "max-length-bytes": 1073741824, "message-ttl": 60000, expires: 3600000, "delivery-limit": 5, overflow: "reject-publish" };
const examples = {
  "operator-policies": limits,
  policies: {
    ...limits, "dead-letter-exchange": "dead-letters", "dead-letter-routing-key": "failed", "dead-letter-strategy": "at-least-once",
    "consumer-timeout": 1800000, "alternate-exchange": "unrouted", "federation-upstream": "east", "federation-upstream-set": "all",
    "federation-upstream-pattern": "^eu-",
  },
};

/** @param {import("../lib/page.js").Page} page */
export function policiesPage(page) {
  const policies = pagedList(page, {
    title: "Policies",
    url: () => path("policies", chosenVHost()),
    filter: "Filter policies",
    key: byName,
    columns: policyColumns("policies", may.setPolicies()),
    empty: () => empty("policy", "No policies yet", "Use one to limit queues, send their dead letters somewhere or federate them, with no change to any client."),
  });
  const operatorPolicies = pagedList(page, {
    title: "Operator policies",
    url: () => path("operator-policies", chosenVHost()),
    prefix: "operator-",
    key: byName,
    columns: policyColumns("operator-policies", may.administer()),
    actions: may.administer() && button("Add operator policy", () => openPolicy("operator-policies"), "small"),
    empty: () => nothing("An operator policy sets limits that no other policy can raise."),
  });
  return () => [
    heading("Policies", "Settings for every queue or exchange whose name matches.", may.setPolicies() && button("Add policy", () => openPolicy("policies"), "primary")),
    policies(),
    operatorPolicies(),
  ];
}

/** @param {Kind} kind @param {boolean} editable @returns {import("../parts/table.js").Column<Policy>[]} */
export function policyColumns(kind, editable) {
  /** @param {Policy} p */
  const remove = (p) => confirm("Delete", p.name, "What it governs falls to the next policy that matches, or to none. Its federation links stop, and their backlog upstream is deleted.", async () => {
    await send("DELETE", path(kind, p.vhost, p.name));
    return "The policy was deleted.";
  });
  return [
    { title: "Name", sort: "name", cell: (p) => [p.name, inVHost(p.vhost)] },
    { title: "Applies to", cell: (p) => p["apply-to"].replace("_", " ") },
    { title: "Pattern", cell: (p) => h("code", p.pattern) },
    { title: "Definition", kind: "wide", cell: (p) => pairs(p.definition) },
    numbers("Priority", (p) => p.priority, { sort: "priority" }),
    rowActions((p) => editable && [button("Edit", () => openPolicy(kind, p), "small"), button("Delete", () => remove(p), "small danger")]),
  ];
}

/** @param {number} value */
export const priorityField = (value) =>
  numberField("Priority", "priority", { value, min: undefined, hint: "Only one policy governs each queue or exchange: the highest that matches." });

/** @param {Kind} kind @param {Policy} [old] */
function openPolicy(kind, old) {
  const definition = new PairsField("Definition", examples[kind], old?.definition);
  const targets = new Set(["queues", "classic_queues", "quorum_queues", ...(kind === "policies" ? ["exchanges", "all"] : []), old?.["apply-to"] ?? "queues"]);
  openForm({
    title: old ? "Edit the policy" : kind === "policies" ? "Add a policy" : "Add an operator policy",
    verb: "Save policy",
    fields: (values) => [
      vhostField(old?.vhost),
      nameField(old?.name),
      row(
        choice("Applies to", "apply-to", [...targets].map((target) => [target, target.replace("_", " ")]), { value: old?.["apply-to"] }),
        textField("Whose names match", "pattern", { required: old?.pattern !== "", value: old?.pattern, placeholder: "^orders\\." })),
      definition.view(values),
      priorityField(old?.priority ?? 0),
    ],
    async act(values) {
      const url = path(kind, values.text("vhost"), values.text("name"));
      const policy = { pattern: values.text("pattern"), "apply-to": values.text("apply-to"), priority: values.number("priority"), definition: definition.read(values) };
      await (old ? send("PUT", url, policy) : create(url, policy));
      return "The policy was saved.";
    },
  });
}
