// The charts of a view: one for each field's name, with a shared cursor.

import { Chart } from "../chart/chart.js";
import { Lines } from "../chart/lines.js";
import { States } from "../chart/states.js";
import { box, refresh, replace } from "../dom.js";
import { age, exactDuration, localTime } from "../format.js";
import { labels } from "../series.js";
import { button, note } from "../widgets.js";
import { loadTrace } from "./traces.js";
import { fixed, rangeAround, rangeOf } from "./view.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {import("./view.js").Plotted} Plotted */
/** @typedef {import("./traces.js").Trace} Trace */

export class Charts {
  /** @type {Map<string, { chart: Chart, plots: Plotted[], end: AbortController }>} */
  #shown = new Map();
  #stack = box("stack");
  #nothing = box("nothing-here");
  #caption = note();
  element = box("stack", this.#nothing, this.#stack, this.#caption);

  /** @param {AbortSignal} signal @param {() => View} view @param {(change: Partial<View>) => void} change */
  constructor(signal, view, change) {
    this.view = view;
    this.change = change;
    signal.addEventListener("abort", () => this.#shown.forEach(({ end }) => end.abort()));
  }

  /** Draws what it has in a new range at once, until the right data arrives. @param {import("./view.js").Range} range */
  preview(range) {
    this.#shown.forEach(({ chart }) => chart.show(range));
  }

  /** @param {number} now @param {AbortSignal} signal */
  async load(now, signal) {
    const view = this.view();
    const range = rangeOf(view, now);
    const window = { ...range, now, pixels: Math.max(this.element.clientWidth - 100, 250) };
    const loaded = view.plots.map(async (plot) => ({ plot, ...(await loadTrace(view.table, plot, window, signal)) }));
    const traces = await Promise.all(loaded);
    signal.throwIfAborted();
    this.#showTraces(traces, range);
    const step = Math.max(0, ...traces.map((trace) => trace.step));
    const reduced = step
      ? `Lines are means over ${exactDuration(step)}, in a band from the least to the greatest value. `
      : "";
    refresh(this.#caption, `${reduced}Drag to zoom in; double-click to zoom out.`);
    refresh(this.#nothing, traces.every((trace) => trace.isEmpty) && this.#explainEmpty(traces, now));
  }

  /** @param {Trace[]} traces @param {number} now */
  #explainEmpty(traces, now) {
    const newest = Math.max(...traces.map((trace) => trace.newest ?? -Infinity));
    if (newest === -Infinity) return box("banner plain", "These fields have no readings.");
    const jump = button("Show it", () => this.change(rangeAround(newest - this.view().length / 2, newest, now)), {
      value: newest,
    });
    return box(
      "banner plain",
      `No readings in this range. The newest is from ${localTime(newest)} (${age(now - newest)}).`,
      jump,
    );
  }

  /** @param {(Trace & { plot: Plotted })[]} traces @param {import("./view.js").Range} range */
  #showTraces(traces, range) {
    const names = labels(traces.map(({ plot }) => plot.series));
    const keyOf = (/** @type {(typeof traces)[number]} */ { plot, runs }) =>
      `${runs ? "lines" : "states"} ${plot.field}`;
    const keys = [...new Set(traces.map(keyOf))];
    for (const [key, { end }] of this.#shown) if (!keys.includes(key) && this.#shown.delete(key)) end.abort();
    const charts = keys.map((key, place) => {
      const members = traces.filter((trace) => keyOf(trace) === key);
      const entry = this.#shown.get(key) ?? this.#add(key, members[0]?.plot.field ?? "");
      entry.plots = members.map(({ plot }) => plot);
      // A series keeps its colour across the charts. If there is only one, each chart gets its own.
      const items = members.map(({ plot: { series }, runs, spells }) => {
        const color = names.size > 1 ? [...names.keys()].indexOf(series) : place;
        return { label: names.get(series) ?? series, color, runs: runs ?? [], spells };
      });
      const height = keys.length === 1 ? 340 : keys.length === 2 ? 220 : 150;
      entry.chart.show(range, members[0]?.runs ? new Lines(items, { height }) : new States(items));
      return entry.chart.element;
    });
    const isSame =
      charts.length === this.#stack.children.length && charts.every((it, at) => this.#stack.children[at] === it);
    if (!isSame) replace(this.#stack, ...charts);
  }

  /** @param {string} key @param {string} title */
  #add(key, title) {
    const end = new AbortController();
    const chart = new Chart(title, end.signal, {
      zoom: (range) => this.change(fixed(range)),
      point: (time) => this.#shown.forEach(({ chart }) => chart.showCursor(time)),
      remove: (item) => this.change({ plots: this.view().plots.filter((plot) => plot !== entry.plots[item]) }),
    });
    const entry = { chart, end, plots: /** @type {Plotted[]} */ ([]) };
    this.#shown.set(key, entry);
    return entry;
  }
}
