// Explore: chosen fields over a range of time, as charts or as a table.

import { box, el, refresh, replace, span } from "../dom.js";
import { MINUTE } from "../format.js";
import { chooseTable, link, record } from "../location.js";
import { onceThereAreSensors } from "../sensors/welcome.js";
import { saltern } from "../shell-words.js";
import { POLL_INTERVAL } from "../status.js";
import { Task } from "../tasks.js";
import { button, card, command, errorLine, note, tableChoice } from "../widgets.js";
import { Charts } from "./charts.js";
import { periodControls } from "./period.js";
import { Picker } from "./picker.js";
import { downloadCsv, readingsTable } from "./readings.js";
import { fromQuery, rangeOf, readingsQuery, toQuery } from "./view.js";

/** @typedef {import("../location.js").Visit} Visit */
/** @typedef {import("./view.js").View} View */

/** @param {Visit} visit */
export function explorePage(visit) {
  return onceThereAreSensors(visit, () => new Explorer(visit).element);
}

class Explorer {
  #content = box("stack");
  #table = box("stack");
  #command = box("stack");

  /** @param {Visit} visit */
  constructor(visit) {
    const { parameters, feed, signal } = visit;
    const [error, downloadError] = [errorLine(), errorLine()];
    const [view, change] = [() => this.view, (/** @type {Partial<View>} */ change) => this.#change(change)];
    this.now = () => Math.round(feed.now());
    /** @type {View} */
    this.view = fromQuery(parameters, chooseTable(visit), this.now());
    this.task = new Task(signal, error.show);
    this.charts = new Charts(signal, view, change);
    this.period = periodControls(view, change, this.now);
    const tables = tableChoice(visit, this.view.table, (table) => (location.hash = link("explore", { table })));
    this.picker = new Picker(signal, view, change, tables);
    this.forms = [false, true].map((asTable) => button(asTable ? "Table" : "Chart", () => change({ asTable })));
    const downloads = new Task(signal, downloadError.show);
    const download = async () => {
      this.download.textContent = "Downloading…";
      await downloads.start((signal) => downloadCsv(this.view, signal));
      this.download.textContent = "Download CSV";
    };
    this.download = button("Download CSV", download);
    const toolbar = box("toolbar", this.period.element, box("output", span("joined", ...this.forms), this.download));
    const errors = [error.element, downloadError.element];
    this.element = box("explore", this.picker.element, box("stack", toolbar, ...errors, this.#content, this.#command));
    // The charts ask for as many points as they are wide, which is known once they are on the page.
    this.#show(1);
  }

  /** @param {Partial<View>} change */
  #change(change) {
    this.view = { ...this.view, ...change };
    record("explore", toQuery(this.view), true);
    this.charts.preview(rangeOf(this.view, this.now()));
    this.picker.show();
    this.#show(0);
  }

  /** @param {number} after */
  #show(after) {
    const { plots, asTable, length, to } = this.view;
    const isEmpty = plots.length === 0;
    this.period.show();
    this.forms.forEach((form, at) => form.setAttribute("aria-pressed", `${at === Number(asTable)}`));
    this.download.disabled = isEmpty;
    refresh(
      this.#command,
      !isEmpty && card("The same readings in a terminal", command(saltern("range", readingsQuery(this.view)))),
    );
    const prompt = box(
      "card prompt",
      el("h2", {}, "Choose what to chart"),
      note("Pick any fields of any sensors. Fields of the same name share a chart."),
    );
    const content = isEmpty ? prompt : asTable ? this.#table : this.charts.element;
    if (this.#content.firstChild !== content) replace(this.#content, content);

    const load = async (/** @type {AbortSignal} */ signal) => {
      if (isEmpty) return;
      if (asTable) refresh(this.#table, await readingsTable(this.view, signal));
      else await this.charts.load(this.now(), signal);
    };
    // A long range moves by a pixel only now and then.
    const every = to === null ? Math.min(Math.max(length / 2000, POLL_INTERVAL), MINUTE) : undefined;
    this.task.start(load, { after, every });
  }
}
