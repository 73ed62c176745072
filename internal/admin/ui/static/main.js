// Starts the console, and shows the log-in or the page that the address names.

import { here } from "./lib/address.js";
import { reasonOf, tokenKey } from "./lib/api.js";
import { byId, h, render } from "./lib/dom.js";
import { pace, Page } from "./lib/page.js";
import { forgetSession, hasSession, identify, logOut, me } from "./lib/session.js";
import { applyTheme } from "./lib/theme.js";
import { overviewPage, watchTotals } from "./pages/overview.js";
import { loginScreen, waitingScreen } from "./parts/login.js";
import { shell } from "./parts/shell.js";
import { toast } from "./parts/toast.js";
import { findRoute } from "./routes.js";

const retryMillis = 2000;
const app = byId("app");
let entered = false;

async function enter() {
  if (!hasSession()) return leave("");
  try {
    await identify();
  } catch (error) {
    if (!hasSession()) return;
    render(app, waitingScreen(reasonOf(error), quit));
    setTimeout(() => hasSession() && !entered && enter(), retryMillis);
    return;
  }
  entered = true;
  open();
}

/** @param {string} why */
function leave(why) {
  entered = false;
  Page.current?.end();
  closeDialogs();
  document.title = "Log in · Weft";
  const draw = () => render(app, screen());
  const screen = loginScreen(why, draw, enter);
  draw();
  app.querySelector("input")?.focus();
}

function quit() {
  logOut();
  leave("");
}

function drawShell() {
  if (entered) render(app, shell({ section: findRoute(here().names).section, redraw: drawShell, reopen: open, quit }));
}

/** Follows changes of the user's tags and virtual hosts. If the broker does not answer, the page says so. */
const keepUp = () => identify().then(drawShell, () => {});

const closeDialogs = () => document.querySelectorAll("dialog").forEach((dialog) => dialog.close());

function open() {
  if (!entered) return;
  drawShell();
  const { names, query } = here();
  const { route, params } = findRoute(names);
  document.title = `${params.name ?? route.title} · ${me.site} · Weft`;
  const page = new Page(byId("page"), params, query);
  page.view = route.open(page);
  if (route.open !== overviewPage) watchTotals(page, pace.slow);
  page.draw();
}

addEventListener("hashchange", () => {
  if (!entered) return;
  closeDialogs();
  open();
  keepUp();
  scrollTo(0, 0);
  byId("page").focus({ preventScroll: true });
});
addEventListener("sessionend", () => {
  forgetSession();
  leave("Your session has ended. Log in to go on where you were.");
});
addEventListener("storage", (event) => event.key === tokenKey && enter()); // Another tab has logged in or out.
addEventListener("warning", (event) => toast([h("strong", "No effect: "), /** @type {CustomEvent<string>} */ (event).detail], "warn"));
addEventListener("changed", () => {
  Page.current?.refresh();
  keepUp();
});
addEventListener("keydown", (event) => {
  const search = /** @type {HTMLElement | null} */ (document.querySelector("input[type=search]"));
  if (event.key === "/" && search && !(/** @type {Element} */ (event.target).closest("input, textarea, select, dialog"))) {
    event.preventDefault();
    search.focus();
  }
});

applyTheme();
enter();
