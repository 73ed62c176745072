// Clients' connections.

import assert from "node:assert/strict";
import { follow, press, read } from "../user.js";

/** @import { Step } from "../user.js" */

/** @type {Step} */
export async function findEachClient(page, { markup }) {
  await follow(page, "Connections");
  for (const protocol of ["AMQP 0-9-1", "AMQP 1.0", "MQTT", "STOMP", "XMPP"]) {
    await read(page.getByRole("row").filter({ has: page.getByRole("cell", { name: new RegExp(`^${protocol}[ \\d.]*(TLS)?$`) }) }), `${protocol} ${markup}`);
  }
  assert.equal(await page.locator("main img").count(), 0);
  await page.getByRole("searchbox").fill("mqtt <img");
  await page.getByRole("row").nth(2).waitFor({ state: "detached" });
  await follow(page, `MQTT ${markup}`);
  await page.getByRole("heading", { name: `MQTT ${markup}` }).waitFor();
}

/** @type {Step} */
export async function closeConnection(page, { client }) {
  await follow(page, "Connections");
  await follow(page, client);
  await press(page, "Close connection");
  await page.getByRole("dialog").locator("footer").getByRole("button", { name: "Close" }).click();
  await read(page, "No client is connected");
}
