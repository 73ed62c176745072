// Short news of what an action did.

import { byId, h, render } from "../lib/dom.js";
import { icon, iconButton } from "./icons.js";

const goodNewsMillis = 5000;

/** A warning stays until it is dismissed. @param {import("../lib/dom.js").Content} text @param {"good" | "warn"} [tone] */
export function toast(text, tone = "good") {
  const element = byId("toasts").appendChild(document.createElement("div"));
  element.className = `toast ${tone}`;
  render(element, [icon(tone === "good" ? "good" : "warning"), h("p", text), iconButton("close", "Dismiss", () => element.remove())]);
  if (tone === "good") setTimeout(() => element.remove(), goodNewsMillis);
}
