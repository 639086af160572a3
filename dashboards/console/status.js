// The daemon's status, which every page shares, with a few minutes of its counters and the daemon's clock.

import { get } from "./api.js";
import { SECOND } from "./format.js";

export const POLL_INTERVAL = 2 * SECOND;
const SAMPLES_KEPT = 300;

/** @typedef {{ time: number, counters: Map<string, number> }} Sample */

/** The name of a counter. @param {string[]} parts */
export const counter = (...parts) => JSON.stringify(parts);

/** @param {Status} status @returns {Map<string, number>} */
function countersOf({ sources, tables }) {
  const counters = new Map(Object.entries(sources).map(([name, tally]) => [counter("received", name), tally.received]));
  for (const [name, { regions }] of Object.entries(tables)) {
    for (const { start, writes } of regions) counters.set(counter("writes", name, start), writes);
  }
  return counters;
}

export class StatusFeed {
  /** @type {Sample[]} */
  #samples = [];
  #changes = new EventTarget();
  #clockOffset = 0;

  /** @param {AbortSignal} [signal] */
  static async open(signal) {
    return new StatusFeed(await get("status", {}, signal));
  }

  /** @param {Status} status */
  constructor(status) {
    this.current = status;
    this.#take(status);
  }

  /** @param {AbortSignal} signal */
  async poll(signal) {
    this.#take(await get("status", {}, signal));
    this.#changes.dispatchEvent(new Event("change"));
  }

  /** @param {Status} status */
  #take(status) {
    const time = Date.parse(status.time);
    const hasRestarted = status.uptime_seconds < this.current.uptime_seconds;
    this.#samples = [
      ...(hasRestarted ? [] : this.#samples.slice(1 - SAMPLES_KEPT)),
      { time, counters: countersOf(status) },
    ];
    this.#clockOffset = time - Date.now();
    this.current = status;
  }

  /** By the daemon's clock, so that a browser whose own is wrong does not show every sensor as silent. */
  now() {
    return Date.now() + this.#clockOffset;
  }

  /** Calls `show` now and after each poll. @param {AbortSignal} signal @param {(status: Status) => void} show */
  watch(signal, show) {
    this.#changes.addEventListener("change", () => show(this.current), { signal });
    show(this.current);
  }

  /** A counter's rise per second between one poll and the next, oldest first. @param {string} name */
  rates(name) {
    return this.#samples.flatMap(({ time, counters }, index) => {
      const before = this.#samples[index - 1];
      if (!before || time <= before.time) return [];
      const rise = Math.max((counters.get(name) ?? 0) - (before.counters.get(name) ?? 0), 0);
      return [{ time, rate: (rise * SECOND) / (time - before.time) }];
    });
  }
}

/** One count summed over the sources. @param {Status} status @param {keyof Tally} name */
export const total = (status, name) => Object.values(status.sources).reduce((sum, tally) => sum + tally[name], 0);
