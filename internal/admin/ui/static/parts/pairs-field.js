// A field of names with values, for arguments, headers and definitions. It always has one spare row.

import { h } from "../lib/dom.js";
import { asText, parse, stringify } from "../lib/json.js";

/** @import { Values } from "./form.js" */

export class PairsField {
  /**
   * @param {string} label
   * @param {Record<string, unknown>} examples Names to suggest. One whose example is a string always takes text.
   * @param {Record<string, unknown>} [initial]
   */
  constructor(label, examples, initial = {}) {
    this.label = label;
    this.id = label.replaceAll(" ", "-");
    this.examples = new Map(Object.entries(examples));
    this.initial = Object.entries(initial);
  }

  /** @param {Values} values */
  view(values) {
    const names = values.all(`${this.id}-name`);
    const rows = Math.max(names.length, names.findLastIndex(Boolean) + 2, this.initial.length + 1);
    return h("fieldset.field",
      h("legend", this.label),
      Array.from({ length: rows }, (_, i) => {
        const [name, value] = this.initial[i] ?? ["", ""];
        const example = asText(this.examples.get(names[i]) ?? "Value");
        return h("div.row.pair",
          h("input", { name: `${this.id}-name`, value: name, list: this.id, placeholder: this.examples.size > 0 ? "Choose or type a name" : "Name", "aria-label": `${this.label}: name ${i + 1}`, spellcheck: "false" }),
          h("input", { name: `${this.id}-value`, value: this.#written(name, value), placeholder: example, "aria-label": `${this.label}: value ${i + 1}`, spellcheck: "false" }));
      }),
      h("datalist", { id: this.id }, [...this.examples.keys()].map((name) => h("option", { value: name }))),
      h("p.hint", 'A value is text, unless it is JSON such as 5, true or "5". Clear a name to remove it.'));
  }

  /** @param {Values} values @returns {Record<string, unknown>} */
  read(values) {
    const texts = values.all(`${this.id}-value`);
    const names = values.all(`${this.id}-name`).map((name) => name.trim());
    return Object.fromEntries(names.flatMap((name, i) => (name ? [[name, this.#meant(name, texts[i])]] : [])));
  }

  /** @param {string} name @param {string} text */
  #meant(name, text) {
    try {
      return typeof this.examples.get(name) === "string" ? text : parse(text);
    } catch {
      return text;
    }
  }

  /** Is the reverse of #meant. @param {string} name @param {unknown} value */
  #written(name, value) {
    return typeof value === "string" && this.#meant(name, value) === value ? value : stringify(value);
  }
}
