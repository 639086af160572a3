// One sensor in the list.

import { box, el, refresh, span, svg } from "../dom.js";
import { MOST_FIELDS_AT_FIRST, rangeAround, toQuery } from "../explore/view.js";
import { age, brief, localTime } from "../format.js";
import { link } from "../location.js";
import { describe, isNumber } from "../series.js";

/** @typedef {import("./fleet.js").Sensor} Sensor */

const VALUES_SHOWN = 8;
const [WIDTH, HEIGHT, INSET] = [120, 30, 3];

/** @param {Sensor} sensor */
function sparkline({ trend, trendField, values }) {
  const [first, last] = [trend[0], trend.at(-1)];
  if (!first || !last) return span("trend");
  const all = trend.map(({ value }) => value);
  const [low, high] = [Math.min(...all), Math.max(...all)];
  const along = (/** @type {number} */ share, /** @type {number} */ length) =>
    (INSET + share * (length - 2 * INSET)).toFixed(1);
  const x = (/** @type {number} */ time) =>
    along(last.time > first.time ? (time - first.time) / (last.time - first.time) : 1, WIDTH);
  const y = (/** @type {number} */ value) =>
    along(high > low ? (high / 2 - value / 2) / (high / 2 - low / 2) : 0.5, HEIGHT);
  const isState = !isNumber(values.find(({ field }) => field === trendField)?.value);
  const moves = trend.map(({ time, value }) => (isState ? `H${x(time)}V${y(value)}` : `L${x(time)} ${y(value)}`));
  return svg(
    "svg",
    { class: "trend", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, "aria-hidden": "true" },
    svg("title", {}, `${trendField}, from ${brief(low)} to ${brief(high)} in its last ${trend.length} readings`),
    svg("path", { d: `M${x(first.time)} ${y(first.value)}${moves.join("")}` }),
    svg("circle", { cx: x(last.time), cy: y(last.value), r: 2 }),
  );
}

/**
 * @param {HTMLAnchorElement} row
 * @param {string | undefined} series
 * @param {Sensor | undefined} sensor
 * @param {{ table: string, now: number, silentAfter: number }} context
 */
export function showRow(row, series, sensor, { table, now, silentAfter }) {
  const isSilent = !!sensor && now - sensor.newest > silentAfter;
  row.classList.toggle("silent", isSilent);
  if (series === undefined) return refresh(row, box("name", span("placeholder")));
  const { title, detail } = describe(series);
  const name = el("div", { class: "name", title: series }, el("strong", {}, title), span("detail", detail));
  if (!sensor?.values.length) {
    row.removeAttribute("href");
    return refresh(row, name, box("values", sensor ? span("detail", "No readings are left") : span("placeholder")));
  }
  const { newest, trend, trendField } = sensor;
  const values = sensor.values.toSorted((a, b) => Number(b.field === trendField) - Number(a.field === trendField));
  const plots = values.slice(0, MOST_FIELDS_AT_FIRST).map(({ field }) => ({ series, field }));
  row.href = link(
    "explore",
    toQuery({ table, plots, ...rangeAround(trend[0]?.time ?? newest, newest, now), asTable: false }),
  );
  const chips = values.slice(0, VALUES_SHOWN).map(({ field, value, time }) => {
    const title = `${field} = ${String(value).slice(0, 500)}\n${localTime(time)}`;
    return el("span", { class: "value", title }, span("detail", field), el("b", {}, brief(value).slice(0, 200)));
  });
  const elapsed = el(
    "span",
    { class: "age", title: localTime(newest) },
    isSilent && span("unseen", "Silent: "),
    age(now - newest),
  );
  refresh(row, name, box("values", ...chips), sparkline(sensor), elapsed);
}
