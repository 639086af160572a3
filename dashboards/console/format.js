// Numbers, sizes and times for people. Times are milliseconds, and are shown in the browser's time zone.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** @type {[string, number][]} */
export const UNITS = [
  ["y", 365 * DAY],
  ["d", DAY],
  ["h", HOUR],
  ["m", MINUTE],
  ["s", SECOND],
  ["ms", 1],
];

/** @param {number} number */
export const count = (number) => Math.round(number).toLocaleString("en");

/** @param {number} number @param {string} one @param {string} many */
export const counted = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;

/** @param {number} perSecond */
export const rate = (perSecond) => (perSecond > 0 && perSecond < 10 ? perSecond.toFixed(1) : count(perSecond));

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 5);
  const amount = bytes / 1024 ** power;
  return power === 0 ? `${bytes} B` : `${Number(amount.toFixed(amount < 100 ? 1 : 0))} ${"KMGTP"[power - 1]}iB`;
}

/** Rounded down to its largest unit. @param {number} length */
export function duration(length) {
  const [name, unit] = UNITS.find(([, unit]) => unit >= SECOND && length >= unit * (unit >= HOUR ? 2 : 1)) ?? [
    "s",
    SECOND,
  ];
  return `${Math.floor(length / unit)}${name}`;
}

/** In the largest unit that divides it, as the API reads it. @param {number} length */
export function exactDuration(length) {
  const [name, unit] = UNITS.slice(1).find(([, unit]) => length % unit === 0) ?? ["ms", 1];
  return `${length / unit}${name}`;
}

/** @param {number} elapsed */
export function age(elapsed) {
  if (elapsed < -5 * SECOND) return `in ${duration(-elapsed)}`;
  return elapsed < 2 * SECOND ? "now" : `${duration(elapsed)} ago`;
}

/** A value at a glance: a fraction is cut to six digits. @param {Value} value */
export function brief(value) {
  if (value === "") return '""';
  if (typeof value !== "number" || Number.isInteger(value)) return String(value);
  return String(Number(Math.abs(value) < 1e5 ? value.toPrecision(6) : value.toFixed(1)));
}

/** `2026-12-31 08:00:00.000`, cut to `length` characters. @param {number} time */
export function localTime(time, length = 19) {
  const shifted = new Date(time - new Date(time).getTimezoneOffset() * MINUTE);
  return shifted.toISOString().replace("T", " ").slice(0, length);
}
