// Edges of one kind between the same two nodes are drawn as one strand.

/** @import { MapEdge } from "../types/insight.js" */

/**
 * @typedef {object} Strand
 * @property {string} id
 * @property {string} from The lesser id of the two.
 * @property {string} to
 * @property {MapEdge[]} edges
 * @property {number} down How many of them are.
 * @property {number} forth Messages a second towards "to".
 * @property {number} back
 * @property {number} lane Its place among the strands of the same two nodes: 0, 1, -1, 2.
 */

/** @param {MapEdge} edge */
export const endsOf = (edge) => [edge.from, edge.to].sort();

/** @param {MapEdge[]} edges @returns {Strand[]} */
export function strandsOf(edges) {
  const between = Map.groupBy(edges.filter((edge) => edge.from !== edge.to), (edge) => endsOf(edge).join("\n"));
  return [...between].flatMap(([pair, parallel]) => [...Map.groupBy(parallel, (edge) => edge.kind)].map(([kind, alike], i) => {
    const [from, to] = endsOf(alike[0]);
    /** @param {string} start */
    const leaving = (start) => alike.reduce((sum, edge) => sum + (edge.up ? ((edge.from === start ? edge.rate : edge.rate_back) ?? 0) : 0), 0);
    const down = alike.filter((edge) => !edge.up).length;
    return { id: `${kind} ${pair}`, from, to, edges: alike, down, forth: leaving(from), back: leaving(to), lane: Math.ceil(i / 2) * (i % 2 ? 1 : -1) };
  }));
}
