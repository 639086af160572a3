// What is known of the sensors in view: their names a page at a time, their latest values, and their recent readings.

import { get } from "../api.js";
import { fieldList, isNumber, newestValues, readEach, stateOf } from "../series.js";

const PAGE_ROWS = 200;
const PAGES_KEPT = 20;
const SENSORS_KEPT = 1000;
const TREND_READINGS = 60;

/**
 * @typedef {object} Sensor
 * @property {ReturnType<typeof newestValues>} values
 * @property {number} newest the time of the newest value, or -Infinity if it has none.
 * @property {string | undefined} trendField
 * @property {{ time: number, value: number }[]} trend oldest first.
 */

/** @template K, V @param {Map<K, V>} map @param {K} key @param {V} value @param {number} most */
function keep(map, key, value, most) {
  map.delete(key);
  map.set(key, value);
  const oldest = map.keys().next();
  if (map.size > most && !oldest.done) map.delete(oldest.value);
}

/** The field that is likeliest to be what the sensor is for. @param {Sensor["values"]} values */
function trendFieldOf(values) {
  const isHousekeeping = (/** @type {string} */ field) => /battery|linkquality|rssi|uptime/i.test(field);
  const rank = (/** @type {Sensor["values"][number]} */ { field, value }) =>
    (isNumber(value) ? 0 : 1) + (isHousekeeping(field) ? 2 : 0);
  const drawable = values.filter(({ value }) => isNumber(value) || stateOf(value) !== null);
  return drawable.sort((a, b) => rank(a) - rank(b))[0]?.field;
}

export class Fleet {
  /** @type {Map<number, string[]>} */
  #pages = new Map();
  /** The pages that need not be asked for again. @type {Set<number>} */
  #fresh = new Set();
  /** @type {Map<string, Sensor>} */
  sensors = new Map();
  /** @type {number | null} */
  total = null;

  /** @param {string} table */
  constructor(table) {
    this.table = table;
  }

  /** @param {number} index */
  seriesAt(index) {
    return this.#pages.get(Math.floor(index / PAGE_ROWS))?.[index % PAGE_ROWS];
  }

  /** The names are still shown until new ones arrive, so that the list does not flicker. */
  expireNames() {
    this.#fresh.clear();
  }

  /** @param {Query} search @param {number[]} indexes @param {AbortSignal} signal */
  async loadNames(search, indexes, signal) {
    const wanted = new Set((indexes.length ? indexes : [0]).map((index) => Math.floor(index / PAGE_ROWS)));
    for (const page of wanted) {
      if (this.#fresh.has(page) && this.#pages.has(page)) continue;
      /** @type {Listing<{ series: string }>} */
      const found = await get(
        "search",
        { ...search, table: this.table, offset: page * PAGE_ROWS, limit: PAGE_ROWS },
        signal,
      );
      for (const old of this.#pages.keys()) if (!this.#fresh.has(old) && !wanted.has(old)) this.#pages.delete(old);
      keep(
        this.#pages,
        page,
        found.items.map((item) => item.series),
        PAGES_KEPT,
      );
      this.#fresh.add(page);
      this.total = found.total;
    }
  }

  /** @param {string[]} all @param {AbortSignal} signal */
  async loadValues(all, signal) {
    for (const [series, result] of await readEach("latest", all, { table: this.table }, signal)) {
      const values = newestValues(result);
      const newest = values.reduce((newest, { time }) => Math.max(newest, time), -Infinity);
      const trend = this.sensors.get(series)?.trend ?? [];
      keep(this.sensors, series, { values, newest, trendField: trendFieldOf(values), trend }, SENSORS_KEPT);
    }
  }

  /** Only for those whose trend has a newer value than it shows. @param {string[]} all @param {AbortSignal} signal */
  async loadTrends(all, signal) {
    /** @type {Map<string, string[]>} */
    const byField = new Map();
    for (const series of all) {
      const sensor = this.sensors.get(series);
      const latest = sensor?.values.find(({ field }) => field === sensor.trendField);
      if (latest && latest.time !== sensor?.trend.at(-1)?.time)
        byField.set(latest.field, [...(byField.get(latest.field) ?? []), series]);
    }
    const load = async (/** @type {[string, string[]]} */ [field, some]) => {
      const to = Math.max(...some.map((series) => this.sensors.get(series)?.newest ?? 0)) + 1;
      const query = {
        table: this.table,
        fields: fieldList([field]),
        limit: TREND_READINGS,
        to: new Date(to).toISOString(),
      };
      for (const [series, result] of await readEach("range", some, query, signal)) {
        const trend = result.map(({ time, fields: { [field]: value } }) => {
          return { time, value: isNumber(value) ? Number(value) : (stateOf(value) ?? NaN) };
        });
        const sensor = this.sensors.get(series);
        if (sensor) sensor.trend = trend.filter(({ value }) => !Number.isNaN(value)).reverse();
      }
    };
    await Promise.all([...byField].map(load));
  }
}
