// Finds sensors, and offers their fields to be charted.

import { get } from "../api.js";
import { box, el, refresh, span } from "../dom.js";
import { count } from "../format.js";
import { describe, newestValues, readEach } from "../series.js";
import { Task } from "../tasks.js";
import { button, errorLine, note } from "../widgets.js";
import { MOST_PLOTS } from "./view.js";

/** @typedef {import("./view.js").View} View */

const SENSORS_OFFERED = 20;
const FIELDS_OFFERED = 100;
const TYPING_PAUSE = 120;

export class Picker {
  /** Each offered series' fields. @type {Map<string, string[]>} */
  #offered = new Map();
  #unlisted = 0;
  #results = box("offers");

  /**
   * @param {AbortSignal} signal
   * @param {() => View} view
   * @param {(change: Partial<View>) => void} change
   * @param {HTMLElement} tables
   */
  constructor(signal, view, change, tables) {
    const error = errorLine();
    const task = new Task(signal, error.show);
    const search = el("input", { type: "search", placeholder: "Find a sensor", "aria-label": "Find a sensor" });
    const find = (after = 0) => task.start((signal) => this.#find(search.value, signal), { after });
    search.addEventListener("input", () => find(TYPING_PAUSE));
    this.view = view;
    this.change = change;
    const open = view().plots.length === 0 || matchMedia("(width > 760px)").matches;
    const content = [el("summary", {}, "Fields"), box("finder", tables, search), error.element, this.#results];
    this.element = el("details", { class: "card browse", open }, ...content);
    find();
  }

  /** @param {string} text @param {AbortSignal} signal */
  async #find(text, signal) {
    const { table, plots } = this.view();
    /** @type {Listing<{ series: string }>} */
    const found = await get("search", { table, text, limit: SENSORS_OFFERED }, signal);
    const all = [...new Set([...(text ? [] : plots), ...found.items].map(({ series }) => series))];
    const latest = await readEach("latest", all, { table }, signal);
    this.#offered = new Map([...latest].map(([series, it]) => [series, newestValues(it).map(({ field }) => field)]));
    this.#unlisted = found.total - all.length;
    this.show();
  }

  /** @param {string} series @param {string} field */
  #toggle(series, field) {
    const { plots } = this.view();
    const others = plots.filter((plot) => plot.series !== series || plot.field !== field);
    this.change({ plots: others.length < plots.length ? others : [...plots, { series, field }] });
  }

  show() {
    const { plots } = this.view();
    const offers = [...this.#offered].map(([series, fields]) => {
      const chips = fields.slice(0, FIELDS_OFFERED).map((field) => {
        const isOn = plots.some((plot) => plot.series === series && plot.field === field);
        const state = { "aria-pressed": `${isOn}`, disabled: !isOn && plots.length >= MOST_PLOTS };
        return button(field, () => this.#toggle(series, field), {
          class: "chip",
          value: `${series}|${field}`,
          ...state,
        });
      });
      const { title, detail } = describe(series);
      const name = el("div", { class: "name", title: series }, el("strong", {}, title), span("detail", detail));
      const rest = fields.length > chips.length && span("detail", `and ${count(fields.length - chips.length)} more`);
      return el("div", { class: "offer", role: "group", "aria-label": title }, name, box("chips", ...chips, rest));
    });
    const more = this.#unlisted > 0 && note(`${count(this.#unlisted)} more: search to find them.`);
    refresh(this.#results, ...offers, more, offers.length === 0 && note("No sensors found."));
  }
}
