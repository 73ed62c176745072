// What is shown before the console opens.

import { reasonOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { logIn } from "../lib/session.js";
import { button } from "./blocks.js";

/** @param {...import("../lib/dom.js").Content} content */
const doorway = (...content) =>
  h("main.doorway", h("div.card", h("img", { src: "ui/logo.svg", alt: "", width: 44, height: 44 }), content));

/** @type {Record<string, string>} */
const plainer = {
  Not_Authorized: "That user name or password is wrong.",
  "User can only log in via localhost": "This user may log in only from the broker's own machine.",
};

/** @param {string} why @param {() => void} draw @param {() => unknown} enter */
export function loginScreen(why, draw, enter) {
  let problem = "";
  let busy = false;
  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    const data = new FormData(/** @type {HTMLFormElement} */ (event.target));
    [busy, problem] = [true, ""];
    draw();
    try {
      await logIn(String(data.get("username")), String(data.get("password")));
      enter();
    } catch (error) {
      [busy, problem] = [false, plainer[reasonOf(error)] ?? reasonOf(error)];
      draw();
    }
  }
  return () =>
    doorway(
      h("h1", "Log in to Weft"),
      h("p.muted", why || "See where your messages go."),
      h("form", { onsubmit },
        h("label.field", h("span", "User name"), h("input", { name: "username", autocomplete: "username", autocapitalize: "none", required: true })),
        h("label.field", h("span", "Password"), h("input", { name: "password", type: "password", autocomplete: "current-password" })),
        problem && h("p.notice.bad", { role: "alert" }, problem),
        h("button.button.primary", { "aria-busy": busy }, "Log in")),
      h("p.hint", "A broker with no users of its own takes ", h("code", "guest"), " and ", h("code", "guest"), " from its own machine."),
    );
}

/** @param {string} reason @param {() => void} quit */
export const waitingScreen = (reason, quit) =>
  doorway(h("h1", "Waiting for the broker"), h("p.notice.bad", { role: "alert" }, reason), h("p.muted", "This page keeps trying."), button("Log out", quit));
