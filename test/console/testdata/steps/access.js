// Logging in, and who sees what.

import assert from "node:assert/strict";
import { card, follow, goTo, press, read } from "../user.js";

/** @import { Step } from "../user.js" */

/** @type {Step} */
export async function see(page, { at, reload, text }) {
  if (at) await goTo(page, at);
  if (reload) await page.reload();
  await read(page, text);
}

/** Ends with the first frame that has the text. Playwright's own waits would add up to half a second. @type {Step} */
export async function seeDrawn(page, { at, text }) {
  await page.evaluate(async ([at, text]) => {
    await new Promise((changed) => {
      addEventListener("hashchange", changed, { once: true });
      location.hash = at;
    });
    for (const deadline = Date.now() + 20_000; !document.querySelector("main")?.textContent.includes(text); await new Promise(requestAnimationFrame)) {
      if (Date.now() > deadline) throw new Error(`${at} does not show ${text}`);
    }
    await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
  }, [at, text]);
}

/** @type {Step} */
async function tryToLogIn(page, { user, password }) {
  await page.getByLabel("User name").fill(user);
  await page.getByLabel("Password").fill(password);
  await page.keyboard.press("Enter");
}

/** @type {Step} */
export async function logIn(page, given) {
  await tryToLogIn(page, given);
  await page.getByRole("heading", { name: "Overview" }).waitFor();
}

/** @type {Step} */
export async function failToLogIn(page, given) {
  await tryToLogIn(page, given);
  await read(page.getByRole("alert"), given.reason);
}

/** @type {Step} */
export async function stayLoggedInWithoutThePassword(page, { user, password }) {
  await page.reload();
  await page.getByRole("heading", { name: "Overview" }).waitFor();
  const kept = JSON.stringify([await page.context().storageState({ indexedDB: true }), await page.evaluate(() => ({ ...sessionStorage }))]);
  for (const secret of [password, Buffer.from(`${user}:${password}`).toString("base64")]) {
    assert.ok(!kept.includes(secret), `the browser keeps ${kept}`);
  }
}

/** @type {Step} */
export async function logOut(page) {
  const token = await page.evaluate(() => localStorage.getItem("weft.token /"));
  const whoAmI = () => fetch(new URL("api/whoami", page.url()), { headers: { Authorization: `Bearer ${token}` } });
  assert.equal((await whoAmI()).status, 200);
  await Promise.all([page.waitForResponse("**/ui/session"), press(page, "Log out")]);
  await read(page, "Log in to Weft");
  assert.equal((await whoAmI()).status, 401);
}

/** @type {Step} */
export async function seeOnlyOwnQueues(page) {
  for (const name of ["Queues", "Subscriptions", "Network map", "Overview"]) {
    await follow(page.getByRole("navigation"), name);
    await page.getByRole("heading", { name, exact: true }).waitFor();
    await read(page, "own-near");
    await read(page, "own-far");
    assert.doesNotMatch(await page.locator("body").innerText(), /secret|bank|Users|Definitions/, name);
  }
  await goTo(page, "#/queues/bank/secret-far");
  await read(page, "Your user may not see this");
  await goTo(page, "#/users");
  await read(page, "This page is not for your user");
  await goTo(page, "#/queues/shop/own-far");
  await read(card(page, "On each broker"), "far");
}

/** @type {Step} */
export async function comeFromAnotherSite(page, { url }) {
  const other = await page.context().newPage();
  const network = await page.context().newCDPSession(other);
  // The browser hides the image's answer from the page, and so from Playwright.
  const status = new Promise((answered) => {
    network.on("Network.responseReceivedExtraInfo", ({ statusCode, headers }) => headers["Content-Type"] === "application/json" && answered(statusCode));
    setTimeout(answered, 20_000, "no answer").unref();
  });
  await network.send("Network.enable");
  const framing = other.waitForEvent("console", (line) => line.text().includes("frame-ancestors"));
  await other.goto(url);
  await framing;
  assert.equal(await status, 403);
  await press(other, "Send");
  await read(other, "a page of another site may not use this API");
}
