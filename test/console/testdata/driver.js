// Holds one Chromium, and plays the steps that the Go tests post. It prints its URL, and ends with its standard input.

import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { chromium } from "playwright-core";
import * as access from "./steps/access.js";
import * as connections from "./steps/connections.js";
import * as manage from "./steps/manage.js";
import * as map from "./steps/map.js";
import * as queues from "./steps/queues.js";
import * as streams from "./steps/streams.js";

const patienceMillis = 20_000;

const browser = await chromium.launch({
  executablePath: process.argv[2],
  args: ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
});

/** @type {Record<string, import("./user.js").Step>} */
const steps = {
  ...access,
  ...connections,
  ...manage,
  ...map,
  ...queues,
  ...streams,
  open: async (page, { url }) => void (await page.goto(url)),
  close: (page) => page.context().close(),
};

/** @type {Map<number, {page: import("playwright-core").Page, faults: string[]}>} */
const tabs = new Map();

/** @param {string} origin The only one that the page may ask for anything. */
async function newTab(origin) {
  const context = await browser.newContext({ viewport: { width: 1200, height: 760 }, reducedMotion: "reduce" });
  context.setDefaultTimeout(patienceMillis);
  const page = await context.newPage();
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(`the page threw ${error.stack}`));
  page.on("dialog", (dialog) => faults.push(`the page opened a dialog: ${dialog.message()}`));
  page.on("console", (line) => line.type() === "error" && !line.text().startsWith("Failed to load resource") && faults.push(line.text()));
  page.on("request", (request) => new URL(request.url()).origin !== origin && faults.push(`the page asked for ${request.url()}`));
  return { page, faults };
}

const server = createServer(async (request, response) => {
  const order = /** @type {{tab: number, step: string, arguments: Record<string, string>}} */ (await json(request));
  const tab = tabs.get(order.tab) ?? (await newTab(new URL(order.arguments.url).origin));
  tabs.set(order.tab, tab);
  try {
    await steps[order.step](tab.page, order.arguments);
  } catch (error) {
    const shown = await tab.page.locator("body").innerText().catch(() => "nothing");
    tab.faults.push(`${error instanceof Error ? error.stack : error}\nThe page shows:\n${shown.slice(0, 3000)}`);
  }
  response.writeHead(tab.faults.length > 0 ? 500 : 200).end(tab.faults.splice(0).join("\n"));
});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`));

process.stdin.resume().on("end", () => browser.close().finally(() => process.exit()));
