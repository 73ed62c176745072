// A look at a queue's messages, which leaves them where they are.

import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, since } from "../lib/format.js";
import { pace } from "../lib/page.js";
import { badge, button, card, empty, facts, link, pairs, show, unheard } from "../parts/blocks.js";
import { openMove, openReplay } from "./queue-actions.js";

/** @import { Message, Missing } from "../types/insight.js" */

const pageSize = 20;
const shownBytes = 16_384;
const previewChars = 200;

/** @param {import("../lib/page.js").Page} page */
export function messagesTab(page) {
  const { vhost, name } = page.params;
  const skipped = () => Number(page.query.get("skip")) || 0;
  const browsed = page.watch(/** @returns {Promise<{messages: Message[], more: boolean, missing: Missing[]}>} */ () =>
    get(path("insight", "queues", vhost, name, "messages"), { count: pageSize, skip: skipped(), truncate: shownBytes }), pace.once);
  /** @param {string} label @param {number} skip @param {boolean} possible */
  const step = (label, skip, possible) => h("button.button.small", {
    "aria-disabled": !possible,
    onclick() {
      if (!possible) return;
      page.remember({ skip: skip > 0 ? String(skip) : "" });
      browsed.reload();
    },
  }, label);

  return () => [
    unheard(browsed.value?.missing ?? []),
    card("Ready messages", show(browsed, ({ messages, more }) => [
      messages.length === 0 && empty("queue", "No message is ready", "Those that a consumer holds, and those that are delayed, are not shown here."),
      messages.map((m, i) => message(m, skipped() + i + 1, vhost, name)),
      (more || skipped() > 0) && h("div.pager",
        h("span", messages.length > 0 && `${count(skipped() + 1)}–${count(skipped() + messages.length)}`),
        step("Previous", skipped() - pageSize, skipped() > 0),
        step("Next", skipped() + pageSize, more)),
    ]),
    browsed.value?.messages.some((m) => m.origin) && button("Replay dead letters", () => openReplay(vhost, name), "small"),
    button("Refresh", () => browsed.reload(), "small")),
  ];
}

/** @param {Message} m @param {number} place @param {string} vhost @param {string} queue */
function message(m, place, vhost, queue) {
  const { headers, ...properties } = m.properties;
  const binary = m.payload_encoding === "base64";
  const notes = [binary && "Base64", m.payload_bytes > shownBytes && `the first ${bytes(shownBytes)}`].filter(Boolean);
  return h("details.message", { key: `${m.broker} ${m.id}` },
    h("summary",
      h("span.muted", count(place)),
      h("code", binary ? "(binary)" : m.payload.slice(0, previewChars) || "(empty)"),
      h("span.badges", m.origin && badge(`${m.origin.reason} in ${m.origin.queue}`, "bad"), m.redelivered && badge("redelivered", "warn")),
      h("span.muted", [m.broker, bytes(m.payload_bytes), m.published && `${since(m.published)} ago`].filter(Boolean).join(" · "))),
    facts(
      ["Fingerprint", m.id && h("code", m.id)],
      ["Exchange", m.exchange || "(default)"],
      ["Routing key", m.routing_key],
      ["Died in", m.origin && link(m.origin.queue, "queues", vhost, m.origin.queue)],
      ["Properties", pairs(properties)],
      ["Headers", pairs(headers)],
      [notes.length > 0 ? `Body (${notes.join(", ")})` : "Body", m.payload && h("pre", { tabindex: 0 }, m.payload)],
    ),
    m.id && h("div.actions",
      m.origin && button("Replay this message", () => openReplay(vhost, queue, m.id), "small"),
      button("Move this message", () => openMove(vhost, queue, m.id), "small")));
}
