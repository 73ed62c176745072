// Dialogs that change something. The window hears "changed" when one has.

import { reasonOf } from "../lib/api.js";
import { h, render } from "../lib/dom.js";
import { button } from "./blocks.js";
import { iconButton } from "./icons.js";
import { toast } from "./toast.js";

/** @import { Content } from "../lib/dom.js" */

/** What a form holds. */
export class Values {
  /** @param {HTMLFormElement} [form] */
  constructor(form) {
    this.data = new FormData(form);
  }

  /** @param {string} name */
  text = (name) => String(this.data.get(name) ?? "");
  /** @param {string} name */
  flag = (name) => this.data.has(name);
  /** @param {string} name */
  all = (name) => this.data.getAll(name).map(String);
  /** Is undefined for an empty field, which JSON then leaves out. @param {string} name */
  number = (name) => (this.text(name) === "" ? undefined : Number(this.text(name)));
}

/**
 * @typedef {object} FormOptions
 * @property {string} title
 * @property {Content} [about]
 * @property {(values: Values) => Content} [fields] Is drawn again as the values change.
 * @property {string} verb The button's label.
 * @property {boolean} [danger]
 * @property {(values: Values) => Promise<string | void>} act Returns what to tell the user. If it fails, the form stays.
 */

/** @param {FormOptions} options */
export function openForm({ title, about, fields, verb, danger, act }) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  const values = () => new Values(dialog.querySelector("form") ?? undefined);
  let problem = "";
  let busy = false;

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    [busy, problem] = [true, ""];
    draw();
    try {
      const news = await act(values());
      dialog.close();
      if (news) toast(news);
      dispatchEvent(new Event("changed"));
    } catch (error) {
      [busy, problem] = [false, reasonOf(error)];
      if (dialog.open) draw();
      else toast(`${title}: ${problem}`, "warn");
    }
  }

  function draw() {
    render(dialog, h("form", { onsubmit, oninput: draw, autocomplete: "off" },
      h("header", h("h2", title), iconButton("close", "Close", () => dialog.close())),
      h("div.fields", about && h("p.muted", about), fields?.(values())),
      problem && h("p.notice.bad", { role: "alert" }, problem),
      h("footer",
        button("Cancel", () => dialog.close()),
        h("button.button", { class: danger ? "danger solid" : "primary", "aria-busy": busy }, verb))));
  }

  dialog.ariaLabel = title;
  dialog.onclose = () => dialog.remove();
  draw();
  draw(); // Some fields depend on the first values of others.
  dialog.showModal();
  /** @type {HTMLElement | null} */ (dialog.querySelector(".fields :is(input, textarea):not([readonly]), footer button"))?.focus();
}

/**
 * Asks before something that cannot be undone.
 * @param {string} verb @param {string} what @param {string} consequence @param {() => Promise<string | void>} act
 */
export const confirm = (verb, what, consequence, act) => openForm({ title: `${verb} ${what}?`, about: consequence, verb, danger: true, act });
