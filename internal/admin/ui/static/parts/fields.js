// The fields of forms.

import { h } from "../lib/dom.js";
import { chosenVHost, me } from "../lib/session.js";

/** @import { Content, Props } from "../lib/dom.js" */
/** @typedef {Props & {hint?: string}} FieldOptions The control's attributes, and a line to show below it. */

/** @param {string} tag @param {string} label @param {string} name @param {FieldOptions} options @param {Content} [content] */
function field(tag, label, name, { hint, ...props }, content) {
  const id = `field-${name}`;
  return h("div.field", { key: name },
    h("label", { for: id }, label),
    h(tag, { id, name, spellcheck: "false", autocapitalize: "none", "aria-describedby": hint && `${id}-hint`, ...props }, content),
    hint && h("p.hint", { id: `${id}-hint` }, hint));
}

/** @param {string} label @param {string} name @param {FieldOptions} [options] */
export const textField = (label, name, options = {}) => field("input", label, name, options);

/** @param {string} label @param {string} name @param {FieldOptions} [options] */
export const numberField = (label, name, options = {}) => field("input", label, name, { type: "number", min: 0, ...options });

/** @param {string} label @param {string} name @param {FieldOptions} [options] */
export const textArea = (label, name, options = {}) => field("textarea", label, name, { rows: 5, ...options });

/**
 * @param {string} label @param {string} name
 * @param {(string | [value: string, text: string])[]} choices @param {FieldOptions} [options]
 */
export function choice(label, name, choices, options = {}) {
  const all = choices.map((one) => (typeof one === "string" ? [one, one] : one));
  return field("select", label, name, options, all.map(([value, text]) => h("option", { key: value, value }, text)));
}

/** @param {string} label @param {string} name @param {FieldOptions} [options] */
export const checkbox = (label, name, { hint, ...props } = {}) =>
  h("label.check", h("input", { type: "checkbox", name, ...props }), h("span", label, hint && h("small", hint)));

/** Asks for a virtual host, unless it is settled. @param {string} [settled] */
export function vhostField(settled) {
  const only = settled ?? (me.vhosts.length === 1 ? me.vhosts[0] : undefined);
  if (only !== undefined) return h("input", { type: "hidden", name: "vhost", value: only, readonly: true });
  return choice("Virtual host", "vhost", me.vhosts, { value: chosenVHost() ?? me.vhosts[0], required: true });
}

/** Asks for a name, or shows that of what is being edited. @param {string} [settled] */
export const nameField = (settled) => textField("Name", "name", { required: true, value: settled, readonly: settled !== undefined });

/** Puts fields side by side. @param {...Content} fields */
export const row = (...fields) => h("div.row", fields);
