// Every page, and who is offered it.

import { href } from "./lib/address.js";
import { h } from "./lib/dom.js";
import { may } from "./lib/session.js";
import { connectionPage, connectionsPage } from "./pages/connections.js";
import { definitionsPage } from "./pages/definitions.js";
import { exchangePage, exchangesPage } from "./pages/exchanges.js";
import { federationPage } from "./pages/federation.js";
import { mapPage } from "./pages/map.js";
import { overviewPage } from "./pages/overview.js";
import { policiesPage } from "./pages/policies.js";
import { queuePage } from "./pages/queue.js";
import { queuesPage } from "./pages/queues.js";
import { shovelsPage } from "./pages/shovels.js";
import { groupPage, streamPage, streamsPage } from "./pages/streams.js";
import { subscriptionsPage } from "./pages/subscriptions.js";
import { tracePage } from "./pages/trace.js";
import { userPage, usersPage } from "./pages/users.js";
import { vhostsPage } from "./pages/vhosts.js";
import { empty } from "./parts/blocks.js";

/**
 * @typedef {object} Route
 * @property {string} path With a colon before each part that varies.
 * @property {string} title
 * @property {(page: import("./lib/page.js").Page) => () => import("./lib/dom.js").Content} open Returns the page's view.
 * @property {string} [group] Its heading in the menu. Without one it is not in the menu.
 * @property {import("./parts/icons.js").IconName} [icon]
 * @property {() => boolean} [offered]
 */

const watchesOrSets = () => may.monitor() || may.setPolicies();

/** @type {Route[]} */
export const routes = [
  { path: "", title: "Overview", open: overviewPage, group: "Watch", icon: "overview" },
  { path: "map", title: "Network map", open: mapPage, group: "Watch", icon: "map" },
  { path: "trace", title: "Trace", open: tracePage, group: "Watch", icon: "trace" },
  { path: "connections", title: "Connections", open: connectionsPage, group: "Watch", icon: "connection" },
  { path: "connections/:name", title: "Connection", open: connectionPage },

  { path: "queues", title: "Queues", open: queuesPage, group: "Messages", icon: "queue" },
  { path: "queues/:vhost/:name", title: "Queue", open: queuePage },
  { path: "queues/:vhost/:name/:tab", title: "Queue", open: queuePage },
  { path: "exchanges", title: "Exchanges", open: exchangesPage, group: "Messages", icon: "exchange" },
  { path: "exchanges/:vhost/:name", title: "Exchange", open: exchangePage },
  { path: "subscriptions", title: "Subscriptions", open: subscriptionsPage, group: "Messages", icon: "subscription" },
  { path: "streams", title: "Streams", open: streamsPage, group: "Messages", icon: "stream" },
  { path: "streams/:vhost/:name", title: "Stream", open: streamPage },
  { path: "streams/groups/:vhost/:protocol/:name", title: "Group", open: groupPage },

  { path: "federation", title: "Federation", open: federationPage, group: "Manage", icon: "site", offered: watchesOrSets },
  { path: "shovels", title: "Shovels", open: shovelsPage, group: "Manage", icon: "shovel", offered: watchesOrSets },
  { path: "policies", title: "Policies", open: policiesPage, group: "Manage", icon: "policy" },
  { path: "users", title: "Users", open: usersPage, group: "Manage", icon: "user", offered: may.administer },
  { path: "users/:name", title: "User", open: userPage, offered: may.administer },
  { path: "vhosts", title: "Virtual hosts", open: vhostsPage, group: "Manage", icon: "vhost", offered: may.administer },
  { path: "definitions", title: "Definitions", open: definitionsPage, group: "Manage", icon: "file", offered: may.administer },
];

/** @param {string} title @param {string} text @returns {Route} */
const deadEnd = (title, text) => ({
  path: "",
  title,
  open: () => () => empty("search", title, text, h("a.button", { href: href() }, "Go to the overview")),
});

/** @param {string[]} names @returns {{route: Route, params: Record<string, string>, section?: string}} */
export function findRoute(names) {
  for (const route of routes) {
    const parts = route.path.split("/");
    if (parts.length !== names.length || !parts.every((part, i) => (part.startsWith(":") ? names[i] : part === names[i]))) continue;
    if (route.offered?.() === false) return { route: deadEnd("This page is not for your user", "Ask an administrator for a tag that opens it."), params: {} };
    return { route, params: Object.fromEntries(parts.flatMap((part, i) => (part.startsWith(":") ? [[part.slice(1), names[i]]] : []))), section: parts[0] };
  }
  return { route: deadEnd("There is no such page", "The address may be mistyped, or cut short."), params: {} };
}
