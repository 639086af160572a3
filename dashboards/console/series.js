// Series by name. The console knows one by its canonical spelling, which the API's `series` parameter takes.

import { readings } from "./api.js";

/** Tags that usually say which device it is, best first. */
const NAMING_TAGS = ["topic", "name", "entity_id", "device", "sensor", "hostname", "host", "id"];
/** What stays well within the request line that proxies allow. */
const QUERY_CHARACTERS = 6000;

/** @param {string} name */
const unescape = (name) => name.replace(/%(2C|3D|7C|25)/g, decodeURIComponent);

/** @param {string} series @returns {[string, [string, string][]]} */
function parse(series) {
  const [measurement = "", ...terms] = series.split(",");
  const tags = terms.map((term) => term.split("=").map(unescape));
  return [unescape(measurement), tags.map(([key = "", value = ""]) => [key, value])];
}

/** What to call a series, and the rest of its name. @param {string} series */
export function describe(series) {
  const [measurement, tags] = parse(series);
  const naming = NAMING_TAGS.map((key) => tags.find((tag) => tag[0] === key)).find(Boolean);
  const others = tags.filter((tag) => tag !== naming).map((tag) => tag.join("="));
  return { title: naming?.[1] ?? measurement, detail: (naming ? [measurement, ...others] : others).join(" · ") };
}

/** Labels that tell series apart: their titles, and what else differs where those are the same. @param {string[]} all */
export function labels(all) {
  const described = [...new Set(all)].map((series) => ({ series, ...describe(series) }));
  const label = (/** @type {(typeof described)[number]} */ { title, detail }) => {
    const namesakes = described.filter((other) => other.title === title).map((other) => other.detail.split(" · "));
    const own = detail.split(" · ").filter((part) => part && !namesakes.every((parts) => parts.includes(part)));
    return [title, ...own].join(" · ");
  };
  return new Map(described.map((it) => [it.series, label(it)]));
}

/**
 * The readings of each of some series.
 * @param {string} route
 * @param {string[]} all
 * @param {Query} query
 * @param {AbortSignal} signal
 */
export async function readEach(route, all, query, signal) {
  const key = (/** @type {string} */ measurement, /** @type {[string, string][]} */ tags) =>
    JSON.stringify([measurement, tags.map((tag) => JSON.stringify(tag)).sort()]);
  const lists = new Map(all.map((series) => [key(...parse(series)), /** @type {Reading[]} */ ([])]));
  const replies = await Promise.all(batches(all).map((series) => readings(route, { ...query, series }, signal)));
  for (const reading of replies.flat())
    lists.get(key(reading.measurement, Object.entries(reading.tags)))?.push(reading);
  return new Map(all.map((series) => [series, lists.get(key(...parse(series))) ?? []]));
}

/** Cuts a list of series into lists that each fit a URL. @param {string[]} all */
function batches(all) {
  /** @type {string[][]} */
  const lists = [];
  let room = 0;
  for (const series of all) {
    const length = `&series=${encodeURIComponent(series)}`.length;
    if (length > room) {
      lists.push([]);
      room = QUERY_CHARACTERS;
    }
    lists.at(-1)?.push(series);
    room -= length;
  }
  return lists;
}

/** Each field's value and time in a reply of `latest`, by name. @param {Reading[]} latest */
export function newestValues(latest) {
  const values = latest.flatMap(({ time, fields }) =>
    Object.entries(fields).map(([field, value]) => ({ field, time, value })),
  );
  return values.sort((a, b) => (a.field < b.field ? -1 : 1));
}

/** The `fields` parameter. A last backslash would escape a comma, so such a name goes last. @param {string[]} fields */
export function fieldList(fields) {
  const ordered = [...new Set(fields)].sort((a, b) => Number(a.endsWith("\\")) - Number(b.endsWith("\\")));
  return ordered.map((field) => field.replaceAll(",", "\\,")).join(",");
}

/** @param {unknown} value */
export const isNumber = (value) => typeof value === "number" || typeof value === "bigint";

/** 1 or 0 for the words that the daemon takes as states. @param {Value | null | undefined} value */
export function stateOf(value) {
  const word = String(value).toLowerCase();
  return ["true", "on", "open"].includes(word) ? 1 : ["false", "off", "closed"].includes(word) ? 0 : null;
}
