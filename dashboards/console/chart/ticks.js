// Round numbers and round local times for the axes.

import { DAY, HOUR, MINUTE, SECOND, localTime } from "../format.js";

const MONTH = 30 * DAY;
const SUFFIXES = ["", "k", "M", "G", "T"];

/** Lengths of time that divide the next larger unit. */
const STEPS = [
  [1, 2, 5, 10, 20, 50, 100, 200, 500],
  [1, 2, 5, 10, 15, 30].map((n) => n * SECOND),
  [1, 2, 5, 10, 15, 30].map((n) => n * MINUTE),
  [1, 2, 3, 6, 12].map((n) => n * HOUR),
  [1, 2, 7, 14].map((n) => n * DAY),
  [1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200].map((n) => n * MONTH),
].flat();

/** The shortest round length of time that is at least `least`. @param {number} least */
export const roundStep = (least) => STEPS.find((step) => step >= least) ?? Math.ceil(least / MONTH) * MONTH;

/** The times within a range at which a step begins. @param {number} from @param {number} to @param {number} step */
function stepStarts(from, to, step) {
  const start = new Date(from);
  const [year, month, day] = [start.getFullYear(), start.getMonth(), start.getDate()];
  const [hours, days, months] = [step / HOUR, step / DAY, step / MONTH];
  const dayNumber = Date.UTC(year, month, day) / DAY;
  /** The calendar does the counting, since days and months differ in length. @param {number} index */
  const at = (index) => {
    if (months >= 1) return +new Date(year, month - ((year * 12 + month) % months) + index * months);
    // Day 4 of the epoch was a Monday.
    if (days >= 1) return +new Date(year, month, day - ((dayNumber - 4) % days) + index * days);
    if (hours > 1) return +new Date(year, month, day, index * hours);
    const midnight = +new Date(year, month, day);
    return from - ((from - midnight) % step) + index * step;
  };
  const starts = [];
  for (let index = -1; at(index) <= to; index++) if (at(index) >= from) starts.push(at(index));
  return starts;
}

/**
 * At most about `most` ticks. Each has a label, and below it the date or year wherever that changes.
 * @param {number} from
 * @param {number} to
 * @param {number} most
 */
export function timeTicks(from, to, most) {
  const step = roundStep((to - from) / most);
  const date = (/** @type {number} */ time, /** @type {Intl.DateTimeFormatOptions} */ parts) =>
    new Date(time).toLocaleDateString("en-GB", parts);
  /** @param {number} time */
  const labels = (time) => {
    const year = date(time, { year: "numeric" });
    if (step >= 12 * MONTH) return [year, ""];
    if (step >= DAY) return [date(time, step >= MONTH ? { month: "short" } : { day: "numeric", month: "short" }), year];
    const clock = localTime(time, step >= MINUTE ? 16 : step >= SECOND ? 19 : 23).slice(11);
    return [clock, date(time, { day: "numeric", month: "short", year: "numeric" })];
  };
  const ticks = stepStarts(from, to, step).map((time) => ({ time, labels: labels(time) }));
  return ticks.map(({ time, labels: [label = "", context = ""] }, index) => {
    return { time, label, context: context === ticks[index - 1]?.labels[1] ? "" : context };
  });
}

/** Round values from at or below `low` to at or above `high`. @param {number} low @param {number} high @param {number} most */
export function valueTicks(low, high, most) {
  const magnitude = Math.max(Math.abs(low), Math.abs(high));
  // A flat line gets room around it, as does one whose changes a float can barely tell apart.
  const margin = high - low > magnitude * 1e-12 ? 0 : magnitude / 20 || 1;
  const [bottom, top] = [low === 0 ? 0 : low - margin, high + margin];
  const least = Math.max(top / most - bottom / most, 1e-300);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const first = Math.floor(bottom / step + 1e-9);
  const length = Math.max(Math.ceil(top / step - 1e-9) - first + 1, 2);
  const thousands = magnitude < 1e4 ? 0 : Math.floor(Math.log10(magnitude) / 3);
  const [suffix, unit] = step >= 1000 ** thousands / 100 ? [SUFFIXES[thousands] ?? "", 1000 ** thousands] : ["", 1];
  const decimals = Math.max(0, Math.ceil(-Math.log10(step / unit) - 1e-9));
  const label = (/** @type {number} */ value) => {
    if (value === 0) return "0";
    if (magnitude >= 1e15 || decimals > 6) return Number(value.toPrecision(12)).toExponential();
    return (value / unit).toFixed(decimals) + suffix;
  };
  const finite = (/** @type {number} */ value) => Math.min(Math.max(value, -Number.MAX_VALUE), Number.MAX_VALUE);
  const values = Array.from({ length }, (_, index) => finite((first + index) * step));
  return values.map((value) => ({ value, label: label(value) }));
}
