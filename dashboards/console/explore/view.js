// What Explore shows, and its spelling in the URL.

import { DAY, HOUR, MINUTE, SECOND, UNITS, exactDuration } from "../format.js";
import { fieldList } from "../series.js";

/**
 * @typedef {{ series: string, field: string }} Plotted
 * @typedef {import("../chart/chart.js").Range} Range
 *
 * @typedef {object} View
 * @property {string} table
 * @property {Plotted[]} plots
 * @property {number} length of the range of time.
 * @property {number | null} to is null while it follows the present.
 * @property {boolean} asTable
 */

export const PRESETS = [5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY, 365 * DAY];
export const MOST_PLOTS = 24;
export const MOST_FIELDS_AT_FIRST = 6;
const SHORTEST = 10;
/** The times that the daemon can store. */
const [EARLIEST, LATEST] = [Date.UTC(1678, 0), Date.UTC(2262, 0)];

/** @param {number} time */
export const iso = (time) => new Date(time).toISOString().replace(".000", "");

/** @param {Range} range */
export function fixed({ from, to }) {
  const end = Math.min(Math.max(Math.round(to), EARLIEST + SHORTEST), LATEST);
  return { to: end, length: Math.max(end - Math.max(Math.round(from), EARLIEST), SHORTEST) };
}

/** @param {View} view @param {number} now @returns {Range} */
export const rangeOf = ({ length, to }, now) => ({ from: (to ?? now) - length, to: to ?? now });

/** A range that shows readings well: live if they are recent. @param {number} oldest @param {number} newest @param {number} now */
export function rangeAround(oldest, newest, now) {
  const isRecent = newest <= now + 5 * SECOND && now - newest < Math.max(HOUR, newest - oldest);
  const length = PRESETS.find((preset) => preset >= (isRecent ? now : newest) - oldest) ?? now - oldest;
  return isRecent
    ? { length: Math.ceil(length), to: null }
    : fixed({ from: newest - length * 0.95, to: newest + length * 0.05 });
}

/** @param {View} view */
function period({ length, to }) {
  return to === null ? { from: `-${exactDuration(length)}` } : { from: iso(to - length), to: iso(to) };
}

/** No series has a bar in its spelling, so one ends it. @param {View} view @returns {Query} */
export function toQuery(view) {
  const plot = view.plots.map(({ series, field }) => `${series}|${field}`);
  return { table: view.table, plot, ...period(view), show: view.asTable ? "table" : undefined };
}

/** @param {URLSearchParams} parameters @param {string} table @param {number} now @returns {View} */
export function fromQuery(parameters, table, now) {
  const plots = [...new Set(parameters.getAll("plot"))].flatMap((plot) => {
    const [, series, field] = /^([^|]+)\|(.+)$/s.exec(plot) ?? [];
    return series && field ? [{ series, field }] : [];
  });
  const [, amount, unit] = /^-(\d+)([a-z]+)$/.exec(parameters.get("from") ?? "") ?? [];
  const ago = Number(amount) * (new Map(UNITS).get(unit ?? "") ?? NaN);
  const [from, to] = [
    ago ? now - ago : Date.parse(parameters.get("from") ?? ""),
    Date.parse(parameters.get("to") ?? ""),
  ];
  const range =
    from < to ? fixed({ from, to }) : { length: from < now ? fixed({ from, to: now }).length : HOUR, to: null };
  return { table, plots: plots.slice(0, MOST_PLOTS), ...range, asTable: parameters.get("show") === "table" };
}

/** The parameters of `range` for the readings in a view. @param {View} view @returns {Query} */
export function readingsQuery(view) {
  const series = [...new Set(view.plots.map((plot) => plot.series))];
  const table = view.table === "readings" ? undefined : view.table;
  return { table, series, fields: fieldList(view.plots.map((plot) => plot.field)), ...period(view) };
}
