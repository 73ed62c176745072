// Queues and their messages.

import assert from "node:assert/strict";
import { card, failToSubmit, follow, goTo, press, read, submit, tabTo } from "../user.js";

/** @import { Step } from "../user.js" */

/** @type {Step} */
export async function replayMoveAndPurge(page) {
  await follow(page, "Queues");
  await follow(card(page, "Only on other brokers"), "dead");
  await read(card(page, "Explanation"), "3 messages wait");
  await read(card(page, "Explanation"), "no consumer");
  await follow(page, "Messages");
  await page.locator("summary", { hasText: "second" }).click();
  await press(page, "Replay this message");
  await submit(page, "Replay");
  await read(page, "Replayed 1 message.");
  await press(page, "Move");
  await submit(page, "Move", { "To the queue": "parked", "At most": "1" });
  await read(page, "Moved 1 message.");
  await press(page, "Delete");
  await failToSubmit(page, "Delete", "empty");
  await page.keyboard.press("Escape");
  await press(page, "Purge");
  await submit(page, "Purge");
  await read(page, "No message is ready");
}

/** @type {Step} */
export async function addQueueAndTrace(page) {
  await follow(page, "Queues");
  await press(page, "Add queue");
  await submit(page, "Add queue", { Name: "traced" });
  await follow(page.getByRole("navigation", { name: "Views of the queue" }), "Trace");
  await press(page, "Start tracing");
  await read(page, "Waiting for a message");
  await read(page, "Tracing on 1 broker");
  await press(page, "Publish");
  await submit(page, "Publish", { Body: "hello" });
  await read(card(page, "Journeys"), "Accepted");
  await read(card(page, "Journeys"), "Routed");
  await press(page, "Stop");
  await read(page, "The trace was stopped.");
}

/** @type {Step} */
export async function seeMarkupAsText(page, { markup }) {
  /** @param {...string} things */
  async function readAll(...things) {
    for (const thing of things) await read(page.getByRole("main"), `${thing} ${markup}`);
    assert.equal(await page.locator("main img, dialog img").count(), 0);
  }
  await readAll("queue");
  for (const [name, ...things] of [["Network map", "queue"], ["Subscriptions", "queue", "key"], ["Connections", "client"], ["Queues", "queue"]]) {
    await follow(page, name);
    await page.getByRole("heading", { name, exact: true }).waitFor();
    await readAll(...things);
  }
  await follow(page, `queue ${markup}`);
  await readAll("queue", "client");
  await follow(card(page, "Consumers"), `client ${markup}`);
  await read(card(page, "What the client says of itself"), `client ${markup}`);
  await page.goBack();
  await follow(page, "Settings");
  await readAll("argument", "key");
  await follow(page, "Messages");
  await page.locator("summary").click();
  await press(page, "Delete");
  await read(page.getByRole("dialog"), `queue ${markup}`);
  await page.keyboard.press("Escape");
  await readAll("body", "name", "value");

  // Should a view ever try to parse a string, the browser refuses.
  const spare = await page.context().newPage();
  await spare.goto(page.url());
  await assert.rejects(spare.evaluate((text) => (document.body.innerHTML = text), markup), /TrustedHTML/);
}

/** @type {Step} */
export async function bindAndPublish(page) {
  await follow(page, "Queues");
  await press(page, "Add queue");
  await submit(page, "Add queue", { Name: "audit" });
  await follow(page, "Exchanges");
  await press(page, "Add exchange");
  await submit(page, "Add exchange", { Name: "events", Type: ["topic"] });
  await press(card(page, "Routes to"), "Add binding");
  await submit(page, "Bind", { To: "audit", "Routing key": "order.#" });
  await press(page, "Publish");
  await submit(page, "Publish", {
    "Routing key": "order.new",
    Body: "grüß\ndich",
    "Headers: name 1": "id", "Headers: value 1": "4611686018427387905",
    "Headers: name 2": "zip", "Headers: value 2": "01234",
    "Properties: name 1": "message_id", "Properties: value 1": "17",
  });
  await press(page, "Unbind");
  await submit(page, "Unbind");
  await read(page, "Nothing on this broker is bound to it.");
  await press(page, "Publish");
  await submit(page, "Publish", { "Routing key": "order.new" });
  await read(page, "reached no queue");
  await goTo(page, "#/queues/%2F/audit/messages");
  await page.locator("summary").click();
  await read(page, "id: 4611686018427387905");
}

/** @type {Step} */
export async function deleteQueueAndExchange(page) {
  await press(page, "Delete");
  await submit(page, "Delete", { "Even if it holds messages": true });
  await read(page, "No queues on this broker");
  await goTo(page, "#/exchanges/%2F/events");
  await press(page, "Delete");
  await submit(page, "Delete");
}

/** @type {Step} */
export async function failToDelete(page, { queue, reason }) {
  await goTo(page, `#/queues/%2F/${queue}`);
  await press(page, "Delete");
  await failToSubmit(page, "Delete", reason);
  await page.keyboard.press("Escape");
}

/** @type {Step} */
export async function purge(page, { news }) {
  await press(page, "Purge");
  await submit(page, "Purge");
  await read(page, news);
}

/** @type {Step} */
export async function failToPurgeDot(page) {
  await goTo(page, "#/queues/%2F/.");
  await press(page, "Purge");
  await failToSubmit(page, "Purge", "Use weft ctl");
}

/** @type {Step} */
export async function pageSortAndFilterByKeyboard(page) {
  const firstRow = page.getByRole("row").nth(1);
  await page.getByRole("link", { name: "Queues", exact: true }).press("Enter");
  await read(page, "1–50 of 10,000");
  assert.equal(await page.getByRole("row").count(), 51);
  await page.getByRole("button", { name: "Next" }).press("Enter");
  await read(firstRow, "q00050");
  await page.keyboard.press("Enter"); // The button keeps the focus as the page is drawn again.
  await read(firstRow, "q00100");
  await page.getByRole("button", { name: "Ready" }).press("Enter");
  await read(firstRow, "q07777");
  await page.keyboard.type("/0424");
  await read(firstRow, "q04249");
  await page.keyboard.type("2");
  await read(firstRow, "q04242");
  await page.reload();
  await read(firstRow, "q04242");
  await goTo(page, "#/queues?page=999");
  await read(page, "1–50 of 10,000");
}

/** @type {Step} */
export async function findAndAddQueuesByKeyboard(page) {
  await goTo(page, "#/queues");
  await read(page, "far00019");
  await page.keyboard.type("/00012");
  await read(card(page, "Only on other brokers").getByRole("row").nth(1), "far00012");
  await tabTo(page.getByRole("button", { name: "Add queue" }));
  for (const key of ["Enter", "Escape"]) await page.keyboard.press(key);
  await page.locator("dialog").waitFor({ state: "detached" });
  await page.keyboard.type("\ntyped\n"); // The button has the focus back, and then the form's first field gets it.
  await page.getByRole("heading", { name: "typed" }).waitFor();
}
