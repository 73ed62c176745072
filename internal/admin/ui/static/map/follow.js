// The choice of a destination, whose producers, paths and consumers the map lights up.

import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural, rate } from "../lib/format.js";
import { pace } from "../lib/page.js";
import { chosenVHost } from "../lib/session.js";
import { badge, card, inVHost, link, nothing, show, small, unheard } from "../parts/blocks.js";
import { iconButton } from "../parts/icons.js";
import { searchBox } from "../parts/list.js";

/** @import { Destination, Flow } from "../types/insight.js" */

const offered = 30;
const refreshMillis = 15_000;

/** @param {import("../lib/page.js").Page} page */
export function follower(page) {
  const chosen = () => ["vhost", "kind", "name"].map((key) => page.query.get(key) ?? "");
  let filter = "";
  const destinations = page.watch(/** @returns {Promise<{total: number, items: Destination[]}>} */ () =>
    get(path("insight", "destinations", chosenVHost()), { name: filter, limit: offered }), refreshMillis);
  const flow = page.watch(/** @returns {Promise<Flow | undefined>} */ async () => (chosen()[2] ? get(path("insight", "flow", ...chosen())) : undefined), pace.live);
  const search = searchBox("Find a queue or topic", "", (text) => {
    filter = text;
    destinations.reload();
  });
  /** @param {Destination} destination */
  function choose({ vhost, kind, name }) {
    page.remember({ vhost: name && vhost, kind: name && kind, name });
    [flow.value, flow.error] = [undefined, undefined];
    flow.reload();
    page.draw();
  }

  function followed() {
    const [vhost, kind, name] = chosen();
    return name && card(name, [show(flow, (f) => f && flowFacts(f)), kind === "queue" && h("p.padded", link("Open the queue", "queues", vhost, name))],
      iconButton("close", "Stop following", () => choose({ vhost, kind, name: "" })));
  }

  function picker() {
    const [vhost, kind, name] = chosen();
    /** @param {Destination} d */
    const isChosen = (d) => d.vhost === vhost && d.kind === kind && d.name === name;
    return card("Follow a destination", [search, show(destinations, ({ total, items }) => total === 0
      ? nothing(filter ? "No name contains that." : "Once there is a queue or a topic, choose it here to light up its producers, paths and consumers.")
      : h("ul.choices",
        items.map((d) => h("li", { key: `${d.vhost} ${d.kind} ${d.name}` },
          h("button", { "aria-pressed": isChosen(d), onclick: () => choose(isChosen(d) ? { ...d, name: "" } : d) },
            d.name, " ", d.kind === "topic" && badge("topic"), inVHost(d.vhost)))),
        total > items.length && h("li", small(`And ${count(total - items.length)} more. Type to narrow.`))))]);
  }

  return { followed, picker, flow: () => flow.value };
}

/** @param {Flow} flow */
function flowFacts({ producers, holders, consumers, missing }) {
  /** @template {{broker: string}} T @param {string} title @param {T[]} places @param {(place: T) => string} figure */
  const group = (title, places, figure) => [
    h("h3", title),
    places.length === 0 ? h("p.muted", "No broker") : places.map((place) => h("p", h("span", place.broker), h("span.muted", figure(place)))),
  ];
  return h("div.places",
    group("Produced on", producers, (p) => rate(p.rate)),
    holders.length > 0 && group("Waiting on", holders, (p) => plural(p.messages, "message")),
    group("Consumed on", consumers, (p) => `${plural(p.count, "consumer")} · ${rate(p.rate)}`),
    unheard(missing));
}
