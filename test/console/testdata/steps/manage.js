// The forms of administration.

import assert from "node:assert/strict";
import { card, failToSubmit, fill, follow, goTo, press, read, submit } from "../user.js";

/** @import { Step } from "../user.js" */

/** @type {Step} */
export async function federate(page, { uri }) {
  await follow(page, "Federation");
  await press(page, "Add upstream");
  await fill(page, { Name: "east", Address: "not a URI" });
  await failToSubmit(page, "Save upstream", "Validation failed");
  await submit(page, "Save upstream", { Address: uri });
  await press(card(page, "Upstreams"), "Edit");
  await submit(page, "Save upstream", { "More settings: name 1": "max-hops", "More settings: value 1": "2" });
  await press(page, "Add policy");
  await submit(page, "Save policy", { Name: "federate", "Whose names match": "^amq\\.topic$", From: ["east"] });
  await read(card(page, "Links"), /^Running$/);
  assert.doesNotMatch(await page.content(), /guest:guest/);
}

/** @type {Step} */
export async function addShovel(page, { uri }) {
  await follow(page, "Shovels");
  await press(page, "Add shovel");
  const [source, destination] = ["Source", "Destination"].map((name) => page.getByRole("group", { name }));
  await source.getByLabel("Address").fill(uri);
  await source.getByLabel("Queue", { exact: true }).fill("old");
  await destination.getByLabel("Kind").selectOption("exchange");
  await destination.getByLabel("Exchange", { exact: true }).fill("amq.topic");
  await submit(page, "Save shovel", { Name: "drain" });
  await read(card(page, "Status"), /^Running$/);
}

/** @type {Step} */
export async function restartEditAndDeleteCarriers(page) {
  await follow(page, "Shovels");
  await press(page, "Restart");
  await submit(page, "Restart");
  await press(page, "Edit"); // The form shows no password, and must keep it.
  await submit(page, "Save shovel", { "Routing key": "drained" });
  await read(card(page, "Status"), /^Running$/);
  await press(page, "Delete");
  await submit(page, "Delete");
  await read(page, "No shovel is running");

  await follow(page, "Federation");
  await press(card(page, "Links"), "Restart");
  await submit(page, "Restart");
  await read(card(page, "Links"), /^Running$/);
  for (const name of ["Policies that federate", "Upstreams"]) {
    await press(card(page, name), "Delete");
    await submit(page, "Delete");
  }
  await read(page, "Nothing is federated yet");
}

/** @type {Step} */
export async function addVirtualHostAndUser(page) {
  await follow(page, "Virtual hosts");
  await press(page, "Add virtual host");
  await submit(page, "Save virtual host", { Name: "shop" });
  await page.getByLabel("Virtual host to show").selectOption("shop");
  await follow(page, "Users");
  await press(page, "Add user");
  await fill(page, { Name: "guest", Password: "secret" });
  await failToSubmit(page, "Save user", "That name is taken.");
  await submit(page, "Save user", { Name: "ana", "Give all permissions in": ["shop"], management: true });
  await press(card(page, "Permissions"), "Edit");
  await submit(page, "Save permissions", { Read: "^ana" });
  await press(page, "Grant permissions");
  await failToSubmit(page, "Save permissions", "ana has permissions in shop already.");
  await page.keyboard.press("Escape");
  await press(page, "Edit");
  await submit(page, "Save user", { monitoring: true });
}

/** @type {Step} */
export async function addPolicy(page) {
  await follow(page, "Policies");
  await press(page, "Add policy");
  await submit(page, "Save policy", {
    Name: "limits",
    "Whose names match": ".",
    "Definition: name 1": "max-length", "Definition: value 1": "5",
    "Definition: name 2": "dead-letter-routing-key", "Definition: value 2": "7",
    "Definition: name 3": "ha-mode", "Definition: value 3": "all",
  });
  await read(page.getByRole("status"), /No effect: .*ha-mode/);
  await press(page, "Add operator policy");
  await submit(page, "Save policy", { Name: "ceiling", "Whose names match": ".", "Definition: name 1": "message-ttl", "Definition: value 1": "1000" });
}

/** @type {Step} */
export async function deleteUserAndVirtualHost(page) {
  await goTo(page, "#/users/ana");
  await press(page, "Revoke");
  await submit(page, "Revoke");
  await read(page, "This user can enter no virtual host yet.");
  await press(page, "Delete");
  await submit(page, "Delete");
  await follow(page, "Virtual hosts");
  await press(page.getByRole("row", { name: "shop" }), "Delete");
  await fill(page, { "Type its name to confirm": "/" });
  await failToSubmit(page, "Delete", "Its name is shop.");
  await submit(page, "Delete", { "Type its name to confirm": "shop" });
}

/** @type {Step} */
export async function exportDefinitions(page, { file }) {
  await follow(page, "Definitions");
  await press(page, "Export definitions");
  const [download] = await Promise.all([page.waitForEvent("download"), submit(page, "Download", { Of: [""] })]);
  await download.saveAs(file);
}

/** @type {Step} */
export async function importDefinitions(page, { file }) {
  await follow(page, "Definitions");
  await press(page, "Import definitions");
  await page.getByLabel("File").setInputFiles(file);
  await submit(page, "Import");
}

/** @type {Step} */
export async function tourOnAPhone(page, { queue }) {
  const menu = await page.getByRole("navigation").getByRole("link").evaluateAll((links) => links.map((link) => link.getAttribute("href") ?? ""));
  assert.ok(menu.length > 10);
  await page.setViewportSize({ width: 360, height: 700 });
  await press(page, "Menu");
  await follow(page, "Definitions");
  await page.getByRole("navigation").waitFor({ state: "hidden" });
  for (const at of [...menu, ...["", "/messages", "/trace", "/settings"].map((tab) => `#/queues/%2F/${queue}${tab}`), "#/exchanges/%2F/amq.topic", "#/users/guest"]) {
    await page.evaluate((at) => new Promise((changed) => {
      addEventListener("hashchange", () => changed(null), { once: true });
      location.hash = at;
    }), at);
    await page.waitForFunction(() => !document.querySelector(".loading"));
    assert.doesNotMatch(await page.getByRole("main").innerText(), /Not found|cannot be shown|undefined|NaN/, at);
    const spilling = await page.evaluate(() => [document.documentElement, ...document.querySelectorAll(".table")].filter((e) => e.scrollWidth > e.clientWidth).length);
    assert.equal(spilling, 0, `${at} scrolls sideways`);
  }
}
