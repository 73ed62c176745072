// What a user does. Things are found by their roles and labels, as a screen reader finds them.

/** @import { Locator, Page } from "playwright-core" */
/** @typedef {(page: Page, given: Record<string, string>) => Promise<void>} Step */

/** @param {Page | Locator} within @param {string} name */
export const press = (within, name) => within.getByRole("button", { name, exact: true }).first().click();

/** @param {Page | Locator} within @param {string} name */
export const follow = (within, name) => within.getByRole("link", { name, exact: true }).first().click();

/** Waits until the text is shown. @param {Page | Locator} within @param {string | RegExp} text */
export const read = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();

/** @param {Page} page @param {string} name */
export const card = (page, name) => page.getByRole("region", { name, exact: true });

/** @param {Page} page @param {string} fragment */
export const goTo = (page, fragment) => page.goto(new URL(fragment, page.url()).href);

/**
 * Fills in the open dialog: text for a field, true for a checkbox, a list for a choice.
 * @param {Page} page @param {Record<string, string | true | [string]>} values By label.
 */
export async function fill(page, values) {
  for (const [label, value] of Object.entries(values)) {
    const field = page.getByRole("dialog").getByLabel(label, { exact: value !== true });
    await (value === true ? field.check() : Array.isArray(value) ? field.selectOption(value[0]) : field.fill(value));
  }
}

/** Fills in the open dialog, and sends it. @param {Page} page @param {string} verb @param {Parameters<typeof fill>[1]} [values] */
export async function submit(page, verb, values = {}) {
  await fill(page, values);
  await press(page.getByRole("dialog"), verb);
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

/** Sends the open dialog, which must stay and give the reason. @param {Page} page @param {string} verb @param {string} reason */
export async function failToSubmit(page, verb, reason) {
  await press(page.getByRole("dialog"), verb);
  await read(page.getByRole("dialog").getByRole("alert"), reason);
}

/** Presses Tab until the target has the focus. @param {Locator} target */
export async function tabTo(target) {
  const maxPresses = 30;
  await target.waitFor();
  for (let presses = 0; !(await target.evaluate((element) => element.matches(":focus-visible"))); presses++) {
    if (presses === maxPresses) throw new Error(`${maxPresses} presses of Tab do not reach ${target}`);
    await target.page().keyboard.press("Tab");
  }
}
