// The network map.

import assert from "node:assert/strict";
import { card, follow, press, read, tabTo } from "../user.js";

/** @import { Step } from "../user.js" */

/** @param {import("playwright-core").Page} page @param {RegExp} name */
const node = (page, name) => card(page, "Map").getByRole("button", { name });

/** @type {Step} */
export async function followOrders(page) {
  await follow(page, "Network map");
  await press(card(page, "Follow a destination"), "orders");
  for (const name of [/^spoke1: Produces/, /^spoke2: 1 consumer/, /^spoke3: 1 consumer/, /^hub\d: Relays/]) await node(page, name).first().waitFor();
  await read(card(page, "Map").locator(".label"), /\d\/s/);
}

/** @type {Step} */
export async function seeHubDown(page, { hub }) {
  await node(page, new RegExp(`^${hub}: Unreachable`)).waitFor();
}

/** @type {Step} */
export async function seeOrdersGoRound(page, { hub }) {
  await node(page, new RegExp(`^(?!${hub})hub\\d: Relays`)).waitFor();
  await read(card(page, "Links").getByRole("row", { name: `${hub} → spoke1` }).locator(".bad + small"), /connection/);
  await card(page, "Needs attention").getByRole("button", { name: `${hub} is unreachable 4 links down` }).click();
  await read(card(page, hub), "Unreachable");
}

/** @type {Step} */
export async function findABrokerByKeyboard(page) {
  await tabTo(page.getByRole("link", { name: "Network map" }));
  await page.keyboard.press("Enter");
  await read(page, "17 brokers");
  await tabTo(page.getByLabel("Find a broker"));
  await page.keyboard.type("spoke7");
  await read(card(page, "spoke7"), "Reachable");
  await tabTo(page.getByRole("button", { name: "Zoom in" }));
  for (let times = 0; times < 5; times++) await page.keyboard.press("Enter");
  const [frame, found] = await Promise.all([card(page, "Map"), node(page, /^spoke7:/)].map((one) => one.evaluate((e) => e.getBoundingClientRect().toJSON())));
  assert.ok(found.width > 200 && found.left >= frame.left && found.right <= frame.right && found.top >= frame.top && found.bottom <= frame.bottom, "the zoom has lost the chosen broker");
}

/** @type {Step} */
export async function layOutManyShapes(page) {
  const overlapping = await page.evaluate(async (url) => {
    const { layouter, within } = await import(url);
    /** Each gives the earlier nodes that a node links to. @type {Record<string, (i: number) => number[]>} */
    const shapes = { islands: () => [], chain: (i) => [i - 1], twoHubs: () => [0, 1], tree: (i) => [i >> 2], mesh: (i) => [...Array(i).keys()] };
    return Object.entries(shapes).flatMap(([shape, links]) => [1, 2, 5, 6, 16, 17, 100].flatMap((size) => [780, 360].flatMap((width) => {
      const ids = Array.from({ length: size }, (_, i) => String(i));
      const strands = ids.flatMap((from, i) => links(i).filter((to) => to >= 0 && to < i).map((to) => ({ from, to: String(to) })));
      const { places, node } = layouter()(ids, strands, { width, height: 580 });
      const points = [...places.values()];
      const reach = { width: 2 * node.width, height: 2 * node.height };
      const clear = points.every((p, i) => Number.isFinite(p.x + p.y) && !points.slice(0, i).some((q) => within(p, q, reach)));
      return clear && points.length === size ? [] : `${shape} of ${size} in ${width} px`;
    })));
  }, "/ui/map/layout.js");
  assert.deepEqual(overlapping, []);
}
