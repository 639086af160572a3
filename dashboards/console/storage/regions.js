// One table's schema, and its regions with a heat map of their writes.

import { box, el, span } from "../dom.js";
import { SECOND, count, counted, exactDuration, localTime, rate, size } from "../format.js";
import { POLL_INTERVAL, counter } from "../status.js";
import { card, facts, note, table } from "../widgets.js";

const HEAT_CELLS = 30;
const REGIONS_SHOWN = 256;

/** @param {TableStatus["families"][number]} family */
export const retention = ({ ttl_seconds }) => (ttl_seconds === null ? "forever" : exactDuration(ttl_seconds * SECOND));

/** @param {string} name @param {TableStatus} status */
export function schemaCard(name, { kind, salt_buckets, region_limit_bytes, families }) {
  /** @type {[string, string][]} */
  const kept = families.map((family) => {
    const versions = family.versions === null ? "every version" : counted(family.versions, "version");
    return [`Family ${family.name}`, `${kind === "plain" ? versions : "every reading"}, kept ${retention(family)}`];
  });
  const rowkey = kind === "plain" ? "the writer's own" : el("code", {}, "salt|series|reversed time");
  /** @type {[string, string][]} */
  const salt = salt_buckets === null ? [] : [["Salt buckets", count(salt_buckets)]];
  return card(
    `Schema of ${name}`,
    facts([["Rowkey", rowkey], ...salt, ...kept, ["Regions split at", size(region_limit_bytes)]]),
  );
}

/** @param {string} name @param {TableStatus} status @param {import("../status.js").StatusFeed} feed */
export function regionsCard(name, status, feed) {
  const regions = status.regions.slice(0, REGIONS_SHOWN);
  const rates = regions.map(({ start }) => feed.rates(counter("writes", name, start)).slice(-HEAT_CELLS));
  const hottest = rates.flat().reduce((most, { rate }) => Math.max(most, rate), 0);
  const key = (/** @type {string | null} */ text, /** @type {string} */ open) =>
    text ? el("code", { title: text }, text) : span("detail", open);
  const rows = regions.map((region, index) => {
    const own = rates[index] ?? [];
    const cells = Array.from({ length: HEAT_CELLS }, (_, cell) => {
      const sample = own[own.length - HEAT_CELLS + cell];
      const title = sample && `${rate(sample.rate)} a second at ${localTime(sample.time).slice(11)}`;
      return el("i", { title, "--heat": `${sample?.rate ? Math.round(15 + (85 * sample.rate) / hottest) : 0}%` });
    });
    const keys = span("keys", key(region.start, "start"), span("detail", "→"), key(region.end, "end"));
    const last = own.at(-1);
    const sizes = [size(region.memstore_bytes), count(region.files), size(region.file_bytes)];
    return [keys, box("heat", ...cells), last ? rate(last.rate) : "–", count(region.writes), ...sizes];
  });
  const headings = [
    "Keys",
    `Writes in the last ${(HEAT_CELLS * POLL_INTERVAL) / SECOND}s`,
    "Per second",
    "Writes",
    "Memstore",
    "Files",
    "Size",
  ];
  const more =
    status.regions.length > regions.length &&
    note(`And ${counted(status.regions.length - regions.length, "region")} more.`);
  return card(
    `Regions of ${name}`,
    table(headings, rows, (column) => column > 1),
    more,
  );
}
