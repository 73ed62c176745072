// A line chart of the last minutes. The page keeps the samples, since the broker keeps none.

import { h } from "../lib/dom.js";
import { clock, compact, duration } from "../lib/format.js";
import { Page } from "../lib/page.js";

const minSpanMillis = 4000;
const maxSpanMillis = 600_000;
const gapMillis = 15_000; // No line is drawn across a longer silence.
const [width, height] = [600, 100];

/** @typedef {{at: number, values: number[]}} Sample */

export class Chart {
  /** @type {Sample[]} */
  #samples = [];
  /** The time under the pointer. @type {number | undefined} */
  #pointedAt;

  /** @param {string} title @param {string[]} series @param {(n: number) => string} format */
  constructor(title, series, format) {
    this.title = title;
    this.series = series;
    this.format = format;
  }

  /** @param {...(number | undefined)} values One for each series. */
  add(...values) {
    const at = Date.now();
    this.#samples = [...this.#samples.filter((sample) => at - sample.at <= maxSpanMillis), { at, values: values.map((v) => Math.max(v ?? 0, 0)) }];
  }

  view() {
    const last = this.#samples.at(-1);
    if (!last) return null;
    const span = Math.max(last.at - this.#samples[0].at, minSpanMillis);
    const top = ceiling(Math.max(...this.#samples.flatMap((sample) => sample.values)));
    /** @param {Sample} sample */
    const x = (sample) => (width * (1 - (last.at - sample.at) / span)).toFixed(1);
    /** @param {Sample} sample @param {number} i */
    const point = (sample, i) => `${x(sample)} ${(height * (1 - sample.values[i] / top)).toFixed(1)}`;
    const shown = this.#samples.findLast((sample) => sample.at <= (this.#pointedAt ?? Infinity)) ?? this.#samples[0];
    const runs = this.#runs();
    /** @param {PointerEvent} event */
    const onpointermove = (event) => {
      const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
      this.#point(last.at - (span * (box.right - event.clientX)) / box.width);
    };
    return h("section.card.chart", { "aria-label": this.title },
      h("div.card-head", h("h2", this.title), h("span.hint", shown === last ? this.#samples.length > 1 && `Last ${duration(span)}` : clock(shown.at))),
      h("dl.legend", this.series.map((name, i) => h("div", { class: `series-${i}` }, h("dt", name), h("dd", this.format(shown.values[i]))))),
      h("div.plot", { "aria-hidden": true },
        h("div.scale", [top, top / 2, 0].map((value) => h("span", compact(value)))),
        h("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", onpointermove, onpointerleave: () => this.#point(undefined) },
          h("path.grid", { d: [0, height / 2, height].map((y) => `M0 ${y}H${width}`).join("") + (shown === last ? "" : `M${x(shown)} 0V${height}`) }),
          this.series.map((_, i) => {
            const lines = runs.map((run) => `M${run.map((sample) => point(sample, i)).join("L")}`);
            return h("g", { class: `series-${i}` },
              i === 0 && h("path.area", { d: lines.map((line, r) => `${line}V${height}H${x(runs[r][0])}z`).join("") }),
              h("path.line", { d: lines.join("") }),
              h("path.dot", { d: `M${point(shown, i)}h0` }));
          }).reverse()),
        h("div.times", h("span", clock(last.at - span)), h("span", clock(last.at - span / 2)), h("span", "now"))));
  }

  /** @param {number | undefined} time */
  #point(time) {
    this.#pointedAt = time;
    Page.current?.draw();
  }

  /** Splits the samples where some are missing. */
  #runs() {
    /** @type {Sample[][]} */
    const runs = [];
    this.#samples.forEach((sample, i) => {
      if (i === 0 || sample.at - this.#samples[i - 1].at > gapMillis) runs.push([]);
      runs[runs.length - 1].push(sample);
    });
    return runs;
  }
}

/** Returns a round number above the highest, whose half is round too. @param {number} highest */
function ceiling(highest) {
  const wanted = Math.max(highest * 1.05, 2);
  const unit = 10 ** Math.floor(Math.log10(wanted));
  return unit * ([1, 2, 4, 6, 8].find((step) => step * unit >= wanted) ?? 10);
}
