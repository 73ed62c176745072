// Numbers and times as people read them.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} [n] */
export const count = (n = 0) => whole.format(n);

/** Returns 12.3K for 12,345. @param {number} n */
export const compact = (n) => short.format(n);

/** @param {number} [n] A change in each second. */
export const rate = (n = 0) => `${n < 10 ? whole.format(Math.round(n * 10) / 10) : n < 10_000 ? count(Math.round(n)) : compact(n)}/s`;

/** Returns "1 queue" or "2 queues". @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number | bigint} [size] */
export function bytes(size = 0) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const power = Math.floor(Math.log2(Math.max(Number(size), 1)) / 10);
  const scaled = Number(size) / 1024 ** power;
  return `${power > 0 && scaled < 10 ? scaled.toFixed(1) : Math.round(scaled)} ${units[power]}`;
}

/** @param {number} millis */
export function duration(millis) {
  const seconds = Math.max(Math.round(millis / 1000), 0);
  const [minutes, hours, days] = [60, 3600, 86_400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days}\u00a0d ${hours % 24}\u00a0h`;
  if (hours) return `${hours}\u00a0h ${minutes % 60}\u00a0min`;
  return minutes ? `${minutes}\u00a0min` : `${seconds}\u00a0s`;
}

/** Returns how long it has been. @param {string | number} time */
export const since = (time) => duration(Date.now() - new Date(time).getTime());

/** Returns the local time of day. @param {string | number} time @param {3} [fractionalSecondDigits] */
export function clock(time, fractionalSecondDigits) {
  return new Date(time).toLocaleTimeString("en-GB", { hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits });
}

/** Turns "dead_lettered" into "Dead lettered". @param {string} word */
export const sentence = (word) => word.charAt(0).toUpperCase() + word.slice(1).replaceAll("_", " ");

/** Hides the passwords in a URI, as the broker does for all but administrators. @param {string} uri */
export function redact(uri) {
  return uri.replace(/([?&]password=)[^&]*/g, "$1[redacted]").replace(/^([^:]*:\/\/[^:/?]*:).*@/s, "$1[redacted]@");
}
