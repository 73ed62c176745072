// One trace: its filter, its stream of events, and each message's journey.

import { path, reasonOf, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { clock, count, plural, sentence } from "../lib/format.js";
import { empty, status, unheard } from "./blocks.js";
import { textField, vhostField } from "./fields.js";
import { Values } from "./form.js";

/** @import { TraceEvent } from "../types/insight.js" */

const seconds = 300;
const maxEvents = 2000;
const shownJourneys = 50;
const drawMillis = 200;

/** @type {Record<string, import("./blocks.js").Tone>} */
const tones = { acknowledged: "good", requeued: "warn", rejected: "bad", unroutable: "bad", expired: "bad", dead_lettered: "bad", dropped: "bad" };

/**
 * Returns the view of a trace, which ends when the user leaves the page.
 * @param {import("../lib/page.js").Page} page @param {{vhost?: string, destination?: string}} settled
 */
export function tracer(page, settled) {
  /** @type {Map<string, TraceEvent[]>} */
  let journeys = new Map();
  /** @type {AbortController | undefined} */
  let running;
  /** @type {TraceEvent | undefined} */
  let started;
  let outcome = "";
  let problem = "";
  let timer = 0;

  /** @param {TraceEvent} event */
  function take(event) {
    if (event.event === "started") started = event;
    else if (event.event === "ended") outcome = `The trace ended ${event.detail ?? ""}.${event.lost ? ` ${plural(event.lost, "event")} came too fast to keep.` : ""}`;
    else if (event.event === "unheard") started?.missing?.push({ broker: event.broker ?? "", reason: event.detail ?? "" });
    else if (event.message !== undefined) journeys.set(event.message, [...(journeys.get(event.message) ?? []), event]);
    timer ||= setTimeout(() => {
      timer = 0;
      page.draw();
    }, drawMillis);
  }

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (running) return running.abort();
    const values = new Values(/** @type {HTMLFormElement} */ (event.target));
    const filter = Object.fromEntries(["destination", "id", "header", "value"].map((name) => [name, values.text(name) || undefined]));
    [journeys, running, started, outcome, problem] = [new Map(), new AbortController(), undefined, "", ""];
    page.draw();
    try {
      const body = JSON.stringify({ ...filter, destination: settled.destination ?? filter.destination, seconds, limit: maxEvents });
      const signal = AbortSignal.any([running.signal, page.signal]);
      await readLines(await request(path("insight", "trace", values.text("vhost")), { method: "POST", body, signal }), take);
      if (!outcome) problem = "The broker broke the trace off.";
    } catch (error) {
      if (running.signal.aborted) outcome = "The trace was stopped.";
      else problem = reasonOf(error);
    }
    running = undefined;
    page.draw();
  }

  return () => [
    h("form.card.filters", { onsubmit, "aria-label": "What to trace" },
      vhostField(settled.vhost),
      settled.destination === undefined && textField("Queue or topic", "destination"),
      textField("Message id", "id", { placeholder: "Any" }),
      textField("Header", "header", { placeholder: "Any" }),
      textField("Header's value", "value", { placeholder: "Any" }),
      h("button.button", { class: !running && "primary" }, running ? "Stop" : "Start tracing")),
    problem && h("p.notice.bad", { role: "alert" }, problem),
    unheard(started?.missing ?? []),
    h("section.card", { "aria-label": "Journeys" },
      started && h("div.card-head",
        h("h2", "Messages", h("span.count", count(journeys.size))),
        h("span", { role: "status" }, running ? status(`Tracing on ${plural(started.brokers?.length ?? 0, "broker")}`, "good") : h("span.muted", outcome))),
      journeys.size === 0 && (running
        ? empty("trace", "Waiting for a message", "Each one that matches appears here as it moves.")
        : empty("trace", "Follow messages as they move", "A trace shows each step on every broker, with its time. It ends after 5 minutes or 2,000 events, and costs nothing while it is off.")),
      [...journeys].slice(0, shownJourneys).map(([id, events]) => journey(id, events)),
      journeys.size > shownJourneys && h("div.pager", h("span", `The first ${shownJourneys} of ${count(journeys.size)}. Narrow the trace to see others.`))),
  ];
}

/** @param {Response} response @param {(event: TraceEvent) => void} take */
async function readLines(response, take) {
  const reader = /** @type {ReadableStream<BufferSource>} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    lines.forEach((line) => take(JSON.parse(line)));
  }
}

/** Date keeps only milliseconds, and most steps take less. @param {TraceEvent} event */
const millisOf = ({ time }) => Date.parse(time) + Number(`0.${time.match(/\.\d{3}(\d+)/)?.[1] ?? 0}`);

/** @param {string} id @param {TraceEvent[]} events */
function journey(id, events) {
  const steps = events.toSorted((a, b) => millisOf(a) - millisOf(b));
  return h("article.journey", { key: id },
    h("h3", h("code", id), h("span.muted", clock(steps[0].time, 3))),
    h("ol", steps.map((step) => h("li",
      h("time", `+${(millisOf(step) - millisOf(steps[0])).toFixed(2)} ms`),
      status(sentence(step.event), tones[step.event] ?? "accent"),
      h("strong", step.broker),
      h("span.muted", [step.queue || step.targets?.join(", "), step.detail].filter(Boolean).join(" · "))))));
}
