// Places the nodes of a graph so that distances on the plane follow distances in hops.

/** @typedef {{x: number, y: number}} Point */

/**
 * Returns the hops between every two nodes. Islands lie just beyond each other.
 * @param {number} count @param {[number, number][]} pairs
 */
export function hopsBetween(count, pairs) {
  const neighbours = Array.from({ length: count }, () => /** @type {number[]} */ ([]));
  for (const [a, b] of pairs) {
    neighbours[a].push(b);
    neighbours[b].push(a);
  }
  let longest = 0;
  const hops = neighbours.map((_, start) => {
    const row = Array(count).fill(-1);
    row[start] = 0;
    const reached = [start];
    for (const node of reached) {
      for (const next of neighbours[node].filter((other) => row[other] < 0)) {
        row[next] = row[node] + 1;
        longest = Math.max(longest, row[next]);
        reached.push(next);
      }
    }
    return row;
  });
  return hops.map((row) => row.map((n) => (n < 0 ? longest + 1 : /** @type {number} */ (n))));
}

/**
 * Is stress majorisation. The same seed gives the same picture.
 * @param {number[][]} hops @param {number} seed @returns {Point[]}
 */
export function settle(hops, seed) {
  const rounds = 120;
  const random = () => (seed = (seed * 48271 + 11) % 2147483647) / 2147483647;
  const points = hops.map(() => ({ x: random(), y: random() }));
  for (let round = 0; round < rounds && points.length > 1; round++) {
    // Far nodes count fully at first, which unfolds a long chain or ring.
    const farWeight = Math.max(0, 1 - (3 * round) / rounds);
    points.forEach((p, i) => {
      let [x, y, total] = [0, 0, 0];
      for (let j = 0; j < points.length; j++) {
        if (j === i) continue;
        const [q, wanted] = [points[j], hops[i][j]];
        const [dx, dy, weight] = [p.x - q.x, p.y - q.y, farWeight + 1 / (wanted * wanted)];
        const stretch = wanted / (Math.sqrt(dx * dx + dy * dy) || 1e-9);
        x += weight * (q.x + dx * stretch);
        y += weight * (q.y + dy * stretch);
        total += weight;
      }
      [p.x, p.y] = [x / total, y / total];
    });
  }
  return points;
}
