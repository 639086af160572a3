// One field of one series over a range: its readings if they are few, and otherwise a bucket for every pixel or two.

import { get } from "../api.js";
import { cutAtGaps } from "../chart/lines.js";
import { spellsOf } from "../chart/states.js";
import { roundStep } from "../chart/ticks.js";
import { exactDuration } from "../format.js";
import { fieldList, isNumber, stateOf } from "../series.js";
import { iso } from "./view.js";

/**
 * @typedef {object} Trace
 * @property {import("../chart/lines.js").Point[][] | null} runs is null for a field of states.
 * @property {import("../chart/states.js").Spell[]} spells
 * @property {number} step the width of a bucket, or 0 for readings.
 * @property {boolean} isEmpty
 * @property {number | undefined} newest the time of its last reading of all, if the range has none.
 */

/** This share of the range is read on each side too, so that lines reach the edges. */
const MARGIN = 0.05;

/** @param {unknown} value */
const numeric = (value) => (isNumber(value) ? Number(value) : NaN);

/**
 * @param {string} table
 * @param {import("./view.js").Plotted} plot
 * @param {import("./view.js").Range & { now: number, pixels: number }} window
 * @param {AbortSignal} signal
 * @returns {Promise<Trace>}
 */
export async function loadTrace(table, { series, field }, { from, to, now, pixels }, signal) {
  /** @param {string} route @param {Query} query */
  const rowsOf = async (route, query) => {
    /** @type {Results} */
    const results = await get(route, { table, series, fields: fieldList([field]), epoch: "ms", ...query }, signal);
    return results.series[0]?.rows ?? [];
  };
  const margin = Math.ceil((to - from) * MARGIN);
  const range = { from: iso(from - margin), to: iso(to + margin), order: "asc" };
  const readings = await rowsOf("range", { ...range, limit: pixels + 1 });
  const step = readings.length > pixels ? roundStep((to - from) / pixels) : 0;
  const buckets = (/** @type {string} */ agg) => rowsOf("range", { ...range, every: exactDuration(step), agg });
  const isEmpty = !step && !readings.some(([time]) => time >= from && time <= to);
  const [last] = isEmpty ? await rowsOf("latest", {}) : [];
  const trace = { step, isEmpty, newest: last?.[0], runs: null, spells: [] };

  // Text among numbers, such as "unavailable", is a gap in a line.
  if ((last ? [last] : readings).some(([, value]) => isNumber(value)) || (isEmpty && !last)) {
    const points = step
      ? (await buckets("mean,min,max")).map(([time, mean, low, high]) => {
          return {
            time: Math.min(time + step / 2, Math.max(time, now)),
            value: numeric(mean),
            low: numeric(low),
            high: numeric(high),
          };
        })
      : readings.map(([time, it]) => ({
          time,
          value: numeric(it),
          low: numeric(it),
          high: numeric(it),
          text: String(it),
        }));
    return { ...trace, runs: cutAtGaps(points) };
  }
  const change = (/** @type {(typeof readings)[number]} */ [time, value]) => ({ time, text: String(value) });
  const before = (await rowsOf("latest", { to: range.from })).map(change);
  const within = step ? changesIn(await buckets("first,last,min,max"), step, readings) : readings.map(change);
  return { ...trace, spells: spellsOf([...before, ...within], now) };
}

/**
 * A bucket in which a state came and went shows that state, or a door that was open for a second would vanish.
 * @param {Results["series"][number]["rows"]} buckets
 * @param {number} step
 * @param {Results["series"][number]["rows"]} readings some of them, to learn how the device spells its states.
 */
function changesIn(buckets, step, readings) {
  const spellings = new Map(readings.map(([, value]) => [stateOf(value), String(value)]));
  return buckets.flatMap(([time, first, last, low, high]) => {
    const other = stateOf(last) === 1 ? 0 : 1;
    const passing = first === last && low !== high ? (spellings.get(other) ?? `not ${last}`) : String(first);
    return [
      { time, text: passing },
      { time: time + step / 2, text: String(last) },
    ];
  });
}
