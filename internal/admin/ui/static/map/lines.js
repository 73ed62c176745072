// The lines of the map, and their labels.

import { h } from "../lib/dom.js";
import { rate } from "../lib/format.js";
import { within } from "./layout.js";

/** @import { Layout, Size } from "./layout.js" */
/** @import { Point } from "./stress.js" */
/** @import { Strand } from "./strands.js" */
/** @typedef {ReturnType<typeof curveOf>} Curve */

const maxAnimated = 24; // More would only cost the browser time.
const maxLabels = 40;
const maxDenseLabels = 8;
const laneWidth = 56;
const idleRate = 0.05;

/**
 * @param {Strand[]} strands @param {Layout} layout
 * @param {{selected: string, lit: Set<string> | undefined, select: (id: string) => void}} state
 */
export function lines(strands, layout, { selected, lit, select }) {
  const all = strands.map((strand) => ({
    ...strand,
    curve: curveOf(strand, layout),
    traffic: strand.forth + strand.back,
    chosen: strand.edges.some((edge) => edge.id === selected) || [strand.from, strand.to].includes(selected),
    dim: lit !== undefined && !strand.edges.some((edge) => lit.has(edge.id)),
  }));
  const notable = all.filter((s) => !s.dim && s.traffic >= idleRate).sort((a, b) => Number(b.chosen) - Number(a.chosen) || b.traffic - a.traffic);
  const animated = new Set(notable.slice(0, maxAnimated));
  const labelled = new Set([...notable, ...all.filter((s) => s.down > 0 && !layout.dense)].slice(0, layout.dense ? maxDenseLabels : maxLabels));
  const place = labelPlacer(layout);

  return {
    strands: all.map((s) => h("g.strand", {
      key: s.id,
      class: [s.edges[0].kind, s.down === s.edges.length && "down", s.traffic >= idleRate && "busy", lit && (s.dim ? "dim" : "lit"), s.chosen && "chosen"].filter(Boolean).join(" "),
      onclick: () => select((s.edges.find((edge) => !edge.up) ?? s.edges[0]).id),
    },
    !layout.dense && h("path.reach", { d: s.curve.d }),
    h("path.line", { d: s.curve.d }),
    animated.has(s) && h("path.flow", { d: s.curve.d, class: s.back > s.forth && "back" }))),
    // In the strands' own order, so that a label does not jump when rates change places.
    labels: all.filter((s) => labelled.has(s)).map((s) => label(s.id, place, s.curve, [
      ...(s.forth >= idleRate && !s.dim ? [{ text: rate(s.forth), degrees: s.curve.degrees }] : []),
      ...(s.back >= idleRate && !s.dim ? [{ text: rate(s.back), degrees: s.curve.degrees + 180 }] : []),
      ...(s.down > 0 ? [{ text: s.edges.length > 1 ? `${s.down} down` : "down" }] : []),
    ])),
  };
}

/** @param {Strand} strand @param {Layout} layout */
function curveOf({ from, to, lane }, { places }) {
  const [a, b] = [from, to].map((id) => places.get(id) ?? { x: 0, y: 0 });
  const angle = Math.atan2(b.y - a.y, b.x - a.x);
  const bend = { x: (a.x + b.x) / 2 - Math.sin(angle) * lane * laneWidth, y: (a.y + b.y) / 2 + Math.cos(angle) * lane * laneWidth };
  /** @param {number} t @param {"x" | "y"} axis */
  const along = (t, axis) => (1 - t) ** 2 * a[axis] + 2 * t * (1 - t) * bend[axis] + t ** 2 * b[axis];
  /** @param {Point} p */
  const text = (p) => `${p.x.toFixed(1)} ${p.y.toFixed(1)}`;
  return {
    d: `M${text(a)}Q${text(bend)} ${text(b)}`,
    degrees: (angle * 180) / Math.PI,
    at: (/** @type {number} */ t) => ({ x: along(t, "x"), y: along(t, "y") }),
  };
}

/** Returns a function that finds each label a place on its curve, clear of nodes and other labels if there is one. @param {Layout} layout */
function labelPlacer({ places, node }) {
  const gap = 6;
  const taken = [...places.values()].map((centre) => ({ centre, size: node }));
  /** @param {Curve} curve @param {Size} size */
  return (curve, size) => {
    /** @param {Point} p */
    const clashes = (p) => taken.some((other) => within(p, other.centre, { width: other.size.width + size.width + gap, height: other.size.height + size.height + gap }));
    const candidates = [0.5, 0.44, 0.56, 0.38, 0.62, 0.32, 0.68, 0.26, 0.74].map(curve.at);
    const centre = candidates.find((p) => !clashes(p)) ?? candidates[0];
    taken.push({ centre, size });
    return centre;
  };
}

/**
 * @param {string} key @param {ReturnType<typeof labelPlacer>} place @param {Curve} curve
 * @param {{text: string, degrees?: number}[]} rows Each with the way that its messages go, or else it is bad news.
 */
function label(key, place, curve, rows) {
  const [rowHeight, rateWidth, letterWidth] = [16, 70, 7]; // A width that followed the rate would make labels jump.
  const width = Math.max(...rows.map((row) => (row.degrees === undefined ? row.text.length * letterWidth + 16 : rateWidth)));
  const height = rows.length * rowHeight + 5;
  const { x, y } = place(curve, { width, height });
  return h("g.label", { key, class: rows[0].degrees === undefined && "down", transform: `translate(${x.toFixed(1)} ${y.toFixed(1)})` },
    h("rect", { x: -width / 2, y: -height / 2, width, height, rx: 10 }),
    rows.map(({ text, degrees }, i) => {
      const middle = (i - (rows.length - 1) / 2) * rowHeight;
      if (degrees === undefined) return h("text.down", { y: middle + 4 }, text);
      return [
        h("path", { d: "M-4 0H4M1 -3L4 0L1 3", transform: `translate(${13 - width / 2} ${middle}) rotate(${degrees.toFixed(0)})` }),
        h("text", { x: 7, y: middle + 4 }, text),
      ];
    }));
}
