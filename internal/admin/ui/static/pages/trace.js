// A trace of any destination.

import { heading } from "../parts/blocks.js";
import { tracer } from "../parts/tracer.js";

/** @param {import("../lib/page.js").Page} page */
export function tracePage(page) {
  const trace = tracer(page, {});
  return () => [heading("Trace", "Choose messages by destination, id or header, and follow them across brokers and protocols."), trace()];
}
