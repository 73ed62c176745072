// The picture of the network.

import { h } from "../lib/dom.js";
import { Camera } from "./camera.js";
import { layouter } from "./layout.js";
import { lines } from "./lines.js";
import { nodeView } from "./node.js";
import { strandsOf } from "./strands.js";
import { edgeKinds } from "./words.js";

/** @import { Flow, NetworkMap } from "../types/insight.js" */

const byName = new Intl.Collator("en", { numeric: true }).compare;
const narrow = matchMedia("(max-width: 600px)");
const [wideFrame, narrowFrame] = [{ width: 780, height: 580 }, { width: 360, height: 460 }];

/** Returns the view of the picture. @param {import("../lib/page.js").Page} page @param {(id: string) => void} select */
export function canvas(page, select) {
  const camera = new Camera(() => page.draw());
  const arrange = layouter();
  let centred = ""; // Only a new choice or zoom moves the camera, so that the user can still drag it.

  /** @param {NetworkMap} map @param {string} selected @param {Flow | undefined} flow */
  return (map, selected, flow) => {
    const frame = narrow.matches ? narrowFrame : wideFrame;
    const strands = strandsOf(map.edges);
    const layout = arrange(map.nodes.map((node) => node.id), strands, frame);
    const litEdges = flow && new Set(flow.paths.flatMap((path) => path.edges));
    const drawn = lines(strands, layout, { selected, lit: litEdges, select });
    const chosenPlace = layout.places.get(selected);
    const view = `${selected} ${camera.zoom}`;
    if (chosenPlace && view !== centred) camera.centreOn(chosenPlace, layout.bounds);
    centred = view;
    const kinds = new Set(map.edges.map((edge) => edge.kind));
    return h("section.card.canvas", { "aria-label": "Map", class: layout.dense && "dense", onkeydown: camera.onkeydown },
      layout.dense && finder(map, selected, select),
      camera.buttons(),
      h("svg", camera.props(layout.bounds, frame),
        h("g", { "aria-hidden": true }, drawn.strands), // The table of links says the same.
        h("g", map.nodes.map((node) => nodeView(node, layout, { self: node.name === map.self, selected: node.id === selected, flow, select }))),
        h("g", { "aria-hidden": true }, drawn.labels)),
      map.edges.length === 0
        ? h("p.key", h("span", "This broker has no links. Add a ", h("code", "[[link]]"), " to its configuration, or an upstream under Federation."))
        : h("p.key", [...kinds].map((kind) => h("span.sample", { class: kind }, edgeKinds[kind])), h("span.sample.busy", "Carrying messages"), h("span.sample.down", "Down")));
  };
}

/** Stands in for tabbing through many small nodes, and for looking for one. @param {NetworkMap} map @param {string} selected @param {(id: string) => void} select */
function finder({ nodes }, selected, select) {
  /** @param {{target: HTMLSelectElement}} event */
  const onchange = ({ target }) => select(target.value);
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => event.stopPropagation(); // Its arrow keys are not the camera's.
  return h("select.finder", { "aria-label": "Find a broker", value: nodes.some((node) => node.id === selected) ? selected : "", onchange, onkeydown },
    h("option", { value: "" }, "Find a broker"),
    nodes.toSorted((a, b) => byName(a.name, b.name)).map((node) => h("option", { key: node.id, value: node.id }, node.name)));
}
