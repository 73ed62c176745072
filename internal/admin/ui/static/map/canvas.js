// The picture of the network.

import { h } from "../lib/dom.js";
import { Camera } from "./camera.js";
import { layouter } from "./layout.js";
import { lines } from "./lines.js";
import { nodeView } from "./node.js";
import { strandsOf } from "./strands.js";
import { edgeKinds } from "./words.js";

/** @import { Flow, NetworkMap } from "../types/insight.js" */

const narrow = matchMedia("(max-width: 600px)");
const [wideFrame, narrowFrame] = [{ width: 780, height: 580 }, { width: 360, height: 460 }];

/** Returns the view of the picture. @param {import("../lib/page.js").Page} page @param {(id: string) => void} select */
export function canvas(page, select) {
  const camera = new Camera(() => page.draw());
  const arrange = layouter();

  /** @param {NetworkMap} map @param {string} selected @param {Flow | undefined} flow */
  return (map, selected, flow) => {
    const frame = narrow.matches ? narrowFrame : wideFrame;
    const strands = strandsOf(map.edges);
    const layout = arrange(map.nodes.map((node) => node.id), strands, frame);
    const litEdges = flow && new Set(flow.paths.flatMap((path) => path.edges));
    const drawn = lines(strands, layout, { selected, lit: litEdges, select });
    const kinds = new Set(map.edges.map((edge) => edge.kind));
    return h("section.card.canvas", { "aria-label": "Map", class: layout.dense && "dense", onkeydown: camera.onkeydown },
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
