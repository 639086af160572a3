// The part of the URL after `#` holds the page and all that restores its view: `#/explore?from=-1h`.

import { encode } from "./api.js";

/** @typedef {{ parameters: URLSearchParams, feed: import("./status.js").StatusFeed, signal: AbortSignal }} Visit */

/** @param {string} page @param {Query} query */
export function link(page, query = {}) {
  const text = encode(query).replace(/%(2C|2F|3A)/g, decodeURIComponent);
  return `#/${page}${text && `?${text}`}`;
}

export function current() {
  const [, page = "", query = ""] = /^#?\/?([^?]*)\??(.*)/s.exec(location.hash) ?? [];
  return { page: page || "sensors", parameters: new URLSearchParams(query) };
}

/**
 * Records a change that the page has made to itself. With `isStep`, the back button undoes it.
 * @param {string} page
 * @param {Query} query
 */
export function record(page, query, isStep = false) {
  history[isStep ? "pushState" : "replaceState"](null, "", link(page, query));
}

/** The readings tables, and the one that the URL names or else the first with series. @param {Visit} visit */
export function chooseTable({ parameters, feed }) {
  const tables = Object.entries(feed.current.tables).filter(([, table]) => table.kind === "readings");
  const filled = tables.filter(([, table]) => table.series > 0).map(([name]) => name);
  const usual = filled.includes("readings") ? "readings" : (filled[0] ?? tables[0]?.[0] ?? "readings");
  return parameters.get("table") ?? usual;
}
