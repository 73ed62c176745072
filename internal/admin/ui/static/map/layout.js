// Where each node of the map lies. No two overlap, and none moves until the network gains something.

import { hopsBetween, settle } from "./stress.js";

/** @import { Point } from "./stress.js" */
/** @typedef {{width: number, height: number}} Size */
/** @typedef {Point & Size} Box Its x and y are the centre. */
/** @typedef {{places: Map<string, Point>, node: Size, dense: boolean, bounds: Box}} Layout */

const maxFreeNodes = 16; // More are put on a grid.
const maxRoomyNodesUpright = 3;
const roomyNode = { width: 164, height: 56 };
const denseNode = { width: 92, height: 26 };

/** Returns a function that lays out a graph for a frame, and remembers the result. */
export function layouter() {
  let known = new Set();
  /** @type {Layout | undefined} */
  let layout;
  /** @param {string[]} ids @param {{from: string, to: string}[]} strands @param {Size} frame */
  return (ids, strands, frame) => {
    const keys = [frame, ...ids, ...strands.map(({ from, to }) => `${from}\n${to}`)];
    if (!layout || !keys.every((key) => known.has(key)) || ids.length < layout.places.size / 2) {
      known = new Set(keys);
      layout = arrange(ids.toSorted(), strands, frame);
    }
    return layout;
  };
}

/** @param {string[]} ids @param {{from: string, to: string}[]} strands @param {Size} frame @returns {Layout} */
function arrange(ids, strands, frame) {
  const index = new Map(ids.map((id, i) => [id, i]));
  const pairs = strands.map(({ from, to }) => /** @type {[number, number]} */ ([index.get(from), index.get(to)]));
  const hops = hopsBetween(ids.length, pairs);
  const dense = ids.length > (isUpright(frame) ? maxRoomyNodesUpright : maxFreeNodes);
  const node = dense ? denseNode : roomyNode;
  const points = ids.length > maxFreeNodes ? onGrid(settle(hops, 1), hops, frame) : clearest(hops, pairs, frame, node);
  return { places: new Map(ids.map((id, i) => [id, points[i]])), node, dense, bounds: boundsOf(points, node) };
}

/** @param {Size} frame */
const isUpright = (frame) => frame.height > frame.width;

/** @param {Point[]} points @param {Size} node @returns {Box} */
function boundsOf(points, node) {
  const [xs, ys] = [points.map((p) => p.x), points.map((p) => p.y)];
  const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
  return { x: (left + right) / 2, y: (top + bottom) / 2, width: right - left + node.width, height: bottom - top + node.height };
}

/** @param {Point} p @param {Point} centre @param {Size} size */
export const within = (p, centre, size) => Math.abs(p.x - centre.x) < size.width / 2 && Math.abs(p.y - centre.y) < size.height / 2;

/**
 * Tries several pictures at several angles, and takes one that fits, has few lines behind nodes, and has nodes in rows.
 * @param {number[][]} hops @param {[number, number][]} pairs @param {Size} frame @param {Size} node
 */
function clearest(hops, pairs, frame, node) {
  const seeds = 6;
  const hop = isUpright(frame) ? { width: 0.95 * node.width + 16, height: 3.6 * node.height } : { width: 310, height: 200 };
  const halo = { width: node.width + 24, height: node.height + 24 };
  let best = { cost: Infinity, points: /** @type {Point[]} */ ([]) };
  for (let seed = 1; seed <= seeds; seed++) {
    const settled = settle(hops, seed * 7919);
    for (const angle of levellingAngles(settled)) {
      const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
      const points = spread(settled.map(({ x, y }) => ({ x: (x * cos - y * sin) * hop.width, y: (x * sin + y * cos) * hop.height })), halo);
      const { width, height } = boundsOf(points, node);
      const hidden = pairs.filter(([a, b]) => points.some((p, i) => i !== a && i !== b && crosses(points[a], points[b], p, halo))).length;
      const level = points.filter((p) => points.some((q) => q !== p && Math.abs(p.y - q.y) < 2)).length;
      const cost = Math.max(width / frame.width, height / frame.height) + (2 * hidden) / Math.max(pairs.length, 1) - (0.4 * level) / points.length;
      if (cost < best.cost - 1e-3) best = { cost, points };
    }
  }
  return fill(best.points, frame, node);
}

/** Returns turns that put two points side by side, or one above the other. @param {Point[]} points */
function levellingAngles(points) {
  const first = points.slice(0, 6);
  const slopes = first.flatMap((p, i) => first.slice(0, i).map((q) => Math.atan2(p.y - q.y, p.x - q.x)));
  return [0, ...slopes.flatMap((slope) => [-slope, Math.PI / 2 - slope])];
}

/** Stretches a picture into the room that its frame has to spare. @param {Point[]} points @param {Size} frame @param {Size} node */
function fill(points, frame, node) {
  const [maxStretch, margin] = [1.5, 80];
  const spanned = boundsOf(points, { width: 1, height: 1 });
  /** @param {"width" | "height"} side */
  const stretch = (side) => Math.min(Math.max((frame[side] - node[side] - margin) / spanned[side], 1), maxStretch);
  return points.map(({ x, y }) => ({ x: x * stretch("width"), y: y * stretch("height") }));
}

/** Scales points until no two are within size of each other. @param {Point[]} points @param {Size} size */
function spread(points, size) {
  const room = points.flatMap((p, i) => points.slice(0, i).map((q) => Math.max(Math.abs(p.x - q.x) / size.width, Math.abs(p.y - q.y) / size.height)));
  const scale = 1 / Math.min(1, ...room);
  return points.map(({ x, y }) => ({ x: x * scale, y: y * scale }));
}

/** @param {Point} a @param {Point} b @param {Point} centre @param {Size} size */
function crosses(a, b, centre, size) {
  return [0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8].some((t) => within({ x: a.x + (b.x - a.x) * t, y: a.y + (b.y - a.y) * t }, centre, size));
}

/**
 * Moves each point to the nearest free place on a brick-like grid. Hubs choose first.
 * @param {Point[]} points @param {number[][]} hops @param {Size} frame
 */
function onGrid(points, hops, frame) {
  const cell = { width: denseNode.width + 14, height: denseNode.height + 16 };
  const bounds = boundsOf(points, { width: 0.1, height: 0.1 });
  const cellsPerNode = 2;
  const scale = Math.sqrt((points.length * cellsPerNode * cell.width * cell.height) / (frame.width * frame.height));
  const [columns, rows] = [Math.ceil((frame.width * scale) / cell.width), Math.ceil((frame.height * scale) / cell.height)];
  const free = new Set(Array.from({ length: columns * rows }, (_, i) => {
    const row = Math.floor(i / columns);
    return { x: ((i % columns) + (row % 2) / 2) * cell.width, y: row * cell.height };
  }));
  const degrees = hops.map((row) => row.filter((n) => n === 1).length);
  const placed = [...points];
  for (const i of [...points.keys()].sort((a, b) => degrees[b] - degrees[a])) {
    const x = ((points[i].x - bounds.x) / bounds.width + 0.5) * (columns - 0.5) * cell.width;
    const y = ((points[i].y - bounds.y) / bounds.height + 0.5) * (rows - 1) * cell.height;
    placed[i] = [...free].reduce((a, b) => ((a.x - x) ** 2 + (a.y - y) ** 2 <= (b.x - x) ** 2 + (b.y - y) ** 2 ? a : b));
    free.delete(placed[i]);
  }
  return placed;
}
