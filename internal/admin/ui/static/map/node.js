// One node of the map.

import { h } from "../lib/dom.js";
import { compact, count, plural, rate, sentence } from "../lib/format.js";
import { outlines } from "../parts/icons.js";
import { nodeKinds, nodeTrouble } from "./words.js";

/** @import { Flow, MapNode } from "../types/insight.js" */

const ruler = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(1, 1).getContext("2d"));
const { fontFamily } = getComputedStyle(document.body);

/** SVG text has no ellipsis. Names often differ at their ends, so the middle goes. @param {string} text @param {string} font @param {number} width */
function shortened(text, font, width) {
  ruler.font = `${font} ${fontFamily}`;
  const letters = [...text];
  let shown = text;
  for (let kept = Math.min(letters.length, 40) - 1; kept > 1 && ruler.measureText(shown).width > width; kept--) {
    shown = `${letters.slice(0, Math.ceil(kept / 2)).join("")}…${letters.slice(-Math.floor(kept / 2)).join("")}`;
  }
  return shown;
}

/** Says what a node does for the destination that is followed. @param {MapNode} node @param {Flow} flow */
function roleIn({ id }, flow) {
  /** @param {{node: string}} place */
  const isHere = (place) => place.node === id;
  const [consumers, holder] = [flow.consumers.find(isHere), flow.holders.find(isHere)];
  const roles = [flow.producers.some(isHere) && "produces", consumers && plural(consumers.count, "consumer"), holder && `${compact(holder.messages)} wait`].filter(Boolean);
  return roles.slice(0, 2).join(", ") || (flow.paths.some((path) => path.nodes.includes(id)) ? "relays" : "");
}

/** @param {MapNode} node */
function activity({ figures, kind, cell }) {
  if (!figures) return nodeKinds[kind].title;
  const moving = [figures.publish_rate >= 0.05 && `in ${rate(figures.publish_rate)}`, figures.deliver_rate >= 0.05 && `out ${rate(figures.deliver_rate)}`].filter(Boolean);
  if (moving.length === 2) return `in ${compact(Math.round(figures.publish_rate))}, out ${compact(Math.round(figures.deliver_rate))}/s`;
  return moving[0] || (cell ? `cell of ${count(cell.nodes.length)}` : figures.connections > 0 ? plural(figures.connections, "client") : "no clients");
}

/**
 * @param {MapNode} node @param {import("./layout.js").Layout} layout
 * @param {{self: boolean, selected: boolean, flow: Flow | undefined, select: (id: string) => void}} state
 */
export function nodeView(node, { places, node: { width, height }, dense }, { self, selected, flow, select }) {
  const { x, y } = places.get(node.id) ?? { x: 0, y: 0 };
  const [trouble, role] = [nodeTrouble(node), flow && roleIn(node, flow)];
  const note = sentence(trouble || role || activity(node));
  const label = `${node.name}: ${note}`;
  const textLeft = 48;
  return h("g.node", {
    key: node.id,
    class: [node.kind, self && "self", trouble && (node.reachable ? "warn" : "bad"), flow && (role ? "lit" : "dim")].filter(Boolean).join(" "),
    transform: `translate(${(x - width / 2).toFixed(1)} ${(y - height / 2).toFixed(1)})`,
    role: "button",
    tabindex: dense ? -1 : 0,
    "aria-label": label,
    "aria-pressed": selected,
    onclick: () => select(node.id),
    onkeydown(/** @type {KeyboardEvent} */ event) {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      select(node.id);
    },
  },
  h("title", label),
  h("rect.body", { width, height, rx: dense ? height / 2 : 12 }),
  dense ? h("text.name", { x: width / 2, y: 18 }, shortened(node.name, "600 14px", width - 10)) : [
    h("rect.tile", { x: 10, y: 13, width: 30, height: 30, rx: 8 }),
    h("path.glyph", { d: outlines[nodeKinds[node.kind].icon], transform: "translate(15 18)" }),
    h("text.name", { x: textLeft, y: 25 }, shortened(node.name, "600 14px", width - textLeft - 8)),
    h("text.note", { x: textLeft, y: 41 }, shortened(note, "11.5px", width - textLeft - 4)),
    self && [h("rect.here", { x: width - 52, y: -8, width: 42, height: 16, rx: 8 }), h("text.here", { x: width - 31, y: 3.5 }, "here")],
  ]);
}
