// A page's address is in the fragment, as in #/queues/%2F/orders?sort=name.

/** @param {...string} names */
export const href = (...names) => "#/" + names.map(encodeURIComponent).join("/");

/** Returns the names and the query of the current address. */
export function here() {
  const [, names = "", query] = location.hash.match(/^#\/([^?]*)\??(.*)$/) ?? [];
  try {
    return { names: names.split("/").map(decodeURIComponent), query: new URLSearchParams(query) };
  } catch {
    return { names: [names], query: new URLSearchParams() }; // Mistyped, so it names no page.
  }
}

/** @param {...string} names */
export function go(...names) {
  location.hash = href(...names);
}

/** Changes the query without adding to the history. @param {URLSearchParams} query */
export function replaceQuery(query) {
  history.replaceState(null, "", href(...here().names) + (query.size ? `?${query}` : ""));
}
