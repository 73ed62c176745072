// What federation links and shovels have in common.

import { path, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { rate, redact, sentence } from "../lib/format.js";
import { badge, button, small, status } from "../parts/blocks.js";
import { choice, textField } from "../parts/fields.js";
import { confirm, openForm } from "../parts/form.js";
import { numbers } from "../parts/table.js";

/** @import { Carrier, Parameter } from "../types/api.js" */

/** @param {Carrier} carrier @param {string} state @param {string | undefined} reason */
export function carrierState(carrier, state, reason) {
  const running = state === "running";
  const tone = running ? "good" : state === "starting" || state === "blocked" ? "warn" : "bad";
  return [
    h("span.badges", status(sentence(state), tone), running && carrier.exactly_once && badge("exactly once")),
    small(running ? carrier.waiting : carrier.last_error || reason || carrier.waiting),
  ];
}

/** @type {import("../parts/table.js").Column<Carrier>[]} */
export const carrierFigures = [
  numbers("Rate", (c) => c.rate, { format: rate, sort: "rate" }),
  numbers("Backlog", (c) => c.backlog, { sort: "backlog" }),
  numbers("Forwarded", (c) => c.forwarded, { sort: "forwarded" }),
];

/** @param {unknown} value One URI, or a list. @returns {string[]} */
const urisOf = (value) => [value ?? []].flat().map(String);

/** @param {unknown} value */
export const shownURIs = (value) => urisOf(value).map((uri) => h("div", h("code", redact(uri))));

/** @param {string} label @param {string} name @param {unknown} value @param {string} hint */
export const uriField = (label, name, value, hint) =>
  textField(label, name, { required: true, value: urisOf(value).map(redact).join(" "), placeholder: "amqp://user:password@host:5672/vhost", hint });

/** Reads a uriField. A URI that was left as shown keeps its hidden password. @param {string} text @param {unknown} old */
export function readURIs(text, old) {
  const uris = text.trim().split(/\s+/).map((uri) => urisOf(old).find((kept) => redact(kept) === uri) ?? uri);
  return uris.length === 1 ? uris[0] : uris;
}

/** @param {unknown} value */
export const ackModeField = (value) =>
  choice("Acknowledge at the source", "ack-mode", [
    ["on-confirm", "once the destination confirms: loses nothing"],
    ["on-publish", "once sent on: a crash can lose messages"],
    ["no-ack", "never: a cut loses messages"],
  ], { value: String(value ?? "on-confirm") });

/** @param {string} what @param {() => string} url */
export const restartButton = (what, url) =>
  button("Restart", () => openForm({
    title: `Restart ${what}?`,
    about: "It connects again at once. Its backlog stays at the source.",
    verb: "Restart",
    act: () => send("DELETE", url()).then(() => "It is starting again."),
  }), "small");

/** @param {Parameter} p @param {string} consequence */
export const deleteParameterButton = (p, consequence) =>
  button("Delete", () => confirm("Delete", p.name, consequence, async () => {
    await send("DELETE", path("parameters", p.component, p.vhost, p.name));
    return `${p.name} was deleted.`;
  }), "small danger");
