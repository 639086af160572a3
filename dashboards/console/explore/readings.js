// A view's readings themselves: as a table of exact values, and as a file.

import { get, request } from "../api.js";
import { box, el } from "../dom.js";
import { count, counted, localTime } from "../format.js";
import { fieldList, labels } from "../series.js";
import { note, table } from "../widgets.js";
import { readingsQuery } from "./view.js";

/** @typedef {import("./view.js").View} View */

const ROWS_SHOWN = 500;

/** With all nine decimals, RFC 3339 in UTC sorts as text. @param {string} time */
const sortable = (time) => `${time.slice(0, 19)}.${time.slice(20, -1).padEnd(9, "0")}`;

/** @param {View} view @param {AbortSignal} signal */
export async function readingsTable(view, signal) {
  const query = { ...readingsQuery(view), limit: ROWS_SHOWN + 1 };
  const columnOf = async (/** @type {View["plots"][number]} */ { series, field }) => {
    /** @type {Results<string>} */
    const results = await get("range", { ...query, series, fields: fieldList([field]) }, signal);
    return new Map(results.series[0]?.rows.map(([time, value]) => [sortable(time), String(value)]));
  };
  const columns = await Promise.all(view.plots.map(columnOf));
  const times = [...new Set(columns.flatMap((column) => [...column.keys()]))].sort().reverse();
  if (times.length === 0) return box("card", note("No readings in this range."));
  const names = labels(view.plots.map((plot) => plot.series));
  const headings = view.plots.map(({ series, field }) => (names.size > 1 ? `${names.get(series)}: ${field}` : field));
  const shown = times.slice(0, ROWS_SHOWN);
  const decimals = [0, 3, 6].find((digits) => shown.every((time) => /^0*$/.test(time.slice(20 + digits)))) ?? 9;
  const local = (/** @type {string} */ time) =>
    localTime(Date.parse(`${time.slice(0, 19)}Z`)) + (decimals ? time.slice(19, 20 + decimals) : "");
  const rows = shown.map((time) => [local(time), ...columns.map((column) => column.get(time) ?? "")]);
  const caption =
    times.length > ROWS_SHOWN
      ? `The newest ${count(ROWS_SHOWN)} rows. The CSV file has all of them.`
      : `${counted(times.length, "row")}.`;
  return box(
    "card readings",
    table(["Time", ...headings], rows, (column) => column > 0),
    note(caption),
  );
}

/** Fetched and not linked to, since a link could not carry the credentials. @param {View} view @param {AbortSignal} signal */
export async function downloadCsv(view, signal) {
  const reply = await request("GET", "range", { ...readingsQuery(view), order: "asc", format: "csv" }, signal);
  const href = URL.createObjectURL(await reply.blob());
  el("a", { href, download: `${view.table}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
