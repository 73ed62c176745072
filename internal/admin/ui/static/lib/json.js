// JSON that keeps 64-bit integers exact. Ids in headers are often beyond a JavaScript number.

/** @param {string} text @returns {any} */
export function parse(text) {
  return /\d{16}/.test(text) ? JSON.parse(text, exactly) : JSON.parse(text);
}

/** @param {string} _key @param {unknown} value @param {{source?: string}} [context] */
function exactly(_key, value, context) {
  const source = context?.source ?? "";
  return typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;
}

/** @param {unknown} value @param {number} [indent] */
export function stringify(value, indent) {
  return JSON.stringify(value, (_key, v) => (typeof v === "bigint" ? /** @type {any} */ (JSON).rawJSON(String(v)) : v), indent);
}

/** Shows a string as it is, and anything else as JSON. @param {unknown} value */
export const asText = (value) => (typeof value === "string" ? value : stringify(value));
