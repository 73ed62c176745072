// The life of one page: what it watches, and when it is drawn.

import { replaceQuery } from "./address.js";
import { reasonOf, Refusal } from "./api.js";
import { h, render } from "./dom.js";

/** @import { Content } from "./dom.js" */

/** How often figures are read, in milliseconds. After a pause of 6 s, the broker has only a quarter second to measure rates over. */
export const pace = { live: 2000, list: 4000, slow: 5000, once: Infinity };

/** A value that is read again and again. @template T */
export class Watched {
  /** @type {T | undefined} */
  value;
  /** @type {Refusal | undefined} */
  error;
  #round = 0;
  #timer = 0;

  /** @param {Page} page @param {() => Promise<T>} read @param {number} millis */
  constructor(page, read, millis) {
    this.page = page;
    this.read = read;
    this.millis = millis;
  }

  /** Reads now. The answer to an earlier reading is dropped, and a hidden tab asks for nothing. */
  async reload() {
    clearTimeout(this.#timer);
    if (this.page.signal.aborted || (document.hidden && this.#round > 0)) return;
    const round = ++this.#round;
    try {
      const value = await this.read();
      if (round !== this.#round) return;
      [this.value, this.error] = [value, undefined];
    } catch (error) {
      if (round !== this.#round) return;
      this.error = error instanceof Refusal ? error : new Refusal(0, "broken_answer", reasonOf(error));
      if (!this.error.passing) this.value = undefined;
    }
    if (this.millis !== pace.once) this.#timer = setTimeout(() => this.reload(), this.millis);
    this.page.draw();
  }
}

export class Page {
  /** @type {Page | undefined} */
  static current;
  /** @type {Watched<unknown>[]} */
  #watched = [];
  #ending = new AbortController();
  /** Aborts when the user leaves the page. */
  signal = this.#ending.signal;
  /** @type {() => Content} */
  view = () => null;

  /** @param {Element} root @param {Record<string, string>} params @param {URLSearchParams} query */
  constructor(root, params, query) {
    Page.current?.end();
    Page.current = this;
    this.root = root;
    this.params = params;
    this.query = query;
    const resume = () => this.#watched.forEach((w) => w.millis !== pace.once && w.reload());
    document.addEventListener("visibilitychange", resume, { signal: this.signal });
  }

  /** @template T @param {() => Promise<T>} read @param {number} millis */
  watch(read, millis) {
    const watched = new Watched(this, read, millis);
    this.#watched.push(watched);
    queueMicrotask(() => watched.reload());
    return watched;
  }

  /** Reads everything again, as after a change. */
  refresh() {
    this.#watched.forEach((watched) => watched.reload());
  }

  /** Keeps the page's state in its address. An empty value removes its key. @param {Record<string, string>} changes */
  remember(changes) {
    for (const [key, value] of Object.entries(changes)) {
      if (value) this.query.set(key, value);
      else this.query.delete(key);
    }
    if (!this.signal.aborted) replaceQuery(this.query);
  }

  draw() {
    if (this.signal.aborted) return;
    const trouble = this.#watched.find((watched) => watched.error?.passing && watched.value !== undefined)?.error;
    const notice = trouble && h("p.notice.bad.sticky", { role: "alert" }, h("strong", "These figures are out of date. "), trouble.message);
    render(this.root, [notice, this.view()]);
  }

  end() {
    this.#ending.abort();
    render(this.root, null);
  }
}
