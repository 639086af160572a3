// Sensors: every series of a table, with its latest values.

import { box, el, refresh, span } from "../dom.js";
import { DAY, HOUR, MINUTE, SECOND, counted, exactDuration } from "../format.js";
import { chooseTable, link, record } from "../location.js";
import { POLL_INTERVAL } from "../status.js";
import { Task } from "../tasks.js";
import { button, errorLine, note, tableChoice } from "../widgets.js";
import { Fleet } from "./fleet.js";
import { showRow } from "./row.js";
import { Tree } from "./tree.js";
import { VirtualList } from "./virtual-list.js";
import { onceThereAreSensors } from "./welcome.js";

/** @typedef {import("../location.js").Visit} Visit */

const SILENCES = [MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY];
const USUAL_SILENCE = HOUR;
/** Requests wait this long for the scrolling or typing to go on. */
const SETTLE = 60;
/** How often a search is repeated at most, when its answer may have changed. */
const SEARCH_INTERVAL = 6 * SECOND;

/** @param {Visit} visit */
export function sensorsPage(visit) {
  return onceThereAreSensors(visit, () => new Sensors(visit).element);
}

class Sensors {
  #summary = el("span", { class: "summary", role: "status" });
  #nothing = box("nothing");
  #searched = { at: 0, series: 0 };

  /** @param {Visit} visit */
  constructor(visit) {
    const { parameters, feed, signal } = visit;
    const [table, error] = [chooseTable(visit), errorLine()];
    this.feed = feed;
    this.fleet = new Fleet(table);
    this.text = parameters.get("text") ?? "";
    this.silentOnly = parameters.has("silent");
    this.silentAfter = SILENCES.find((it) => exactDuration(it) === parameters.get("after")) ?? USUAL_SILENCE;
    this.rowsTask = new Task(signal, error.show);
    this.treeTask = new Task(signal, (failure) => failure && error.show(failure));
    this.list = new VirtualList(signal, () => this.#loadRows(SETTLE));
    this.tree = new Tree(parameters.getAll("path"), { choose: () => this.#search(0), opened: () => this.#loadTree(0) });
    const tables = tableChoice(visit, table, (table) => (location.hash = link("sensors", { table })));
    const browse = el(
      "details",
      { class: "card browse", open: matchMedia("(width > 760px)").matches },
      el("summary", {}, "Browse"),
      this.tree.element,
    );
    const listing = box("card listing", this.#toolbar(tables), error.element, this.#nothing, this.list.element);
    this.element = box("sensors", browse, listing);
    this.#searched = { at: feed.now(), series: feed.current.series };
    this.#loadRows(0);
    this.#loadTree(0);
    feed.watch(signal, (status) => this.#keepUp(status));
  }

  /** @param {HTMLElement} tables */
  #toolbar(tables) {
    const search = el("input", {
      type: "search",
      value: this.text,
      placeholder: "Search names, tags and topics",
      "aria-label": "Search sensors",
    });
    search.addEventListener("input", () => {
      this.text = search.value;
      this.#search(2 * SETTLE);
    });
    search.addEventListener("keydown", (event) => {
      if (event.key !== "ArrowDown") return;
      event.preventDefault();
      this.list.focus(0);
    });
    const toggle = () => {
      this.silentOnly = !this.silentOnly;
      silent.setAttribute("aria-pressed", `${this.silentOnly}`);
      this.#search(0);
    };
    const silent = button("Silent only", toggle, { "aria-pressed": `${this.silentOnly}` });
    const options = SILENCES.map((it) =>
      el("option", { value: it, selected: it === this.silentAfter }, `after ${exactDuration(it)}`),
    );
    const after = el("select", { "aria-label": "Silent after" }, ...options);
    after.addEventListener("change", () => {
      this.silentAfter = Number(after.value);
      this.#search(0);
    });
    return box("toolbar", tables, search, span("joined", silent, after), this.#summary);
  }

  #filter() {
    return {
      table: this.fleet.table,
      text: this.text || undefined,
      silent: this.silentOnly ? exactDuration(this.silentAfter) : undefined,
    };
  }

  /** @param {number} after */
  #search(after) {
    const silence = this.silentAfter === USUAL_SILENCE ? undefined : exactDuration(this.silentAfter);
    record("sensors", {
      ...this.#filter(),
      path: this.tree.chosen,
      silent: this.silentOnly ? "" : undefined,
      after: silence,
    });
    this.list.element.scrollTop = 0;
    this.#reload(after);
  }

  /** @param {number} after */
  #reload(after) {
    this.#searched = { at: this.feed.now(), series: this.feed.current.series };
    this.fleet.expireNames();
    this.#loadRows(after);
    this.#loadTree(after);
  }

  /** @param {Status} status */
  #keepUp(status) {
    const mayDiffer = this.silentOnly || status.series !== this.#searched.series;
    const isCheap = status.series < 1000;
    if (mayDiffer && !this.isSearching && (isCheap || this.feed.now() - this.#searched.at > SEARCH_INTERVAL))
      this.#reload(0);
    this.#showRows();
  }

  /** @param {number} after */
  #loadTree(after) {
    const load = async (/** @type {AbortSignal} */ signal) => {
      this.isSearching = true;
      await this.tree.load(this.#filter(), signal).finally(() => (this.isSearching = signal.aborted));
    };
    this.treeTask.start(load, { after });
  }

  /** @param {number} after */
  #loadRows(after) {
    this.#showRows();
    const load = async (/** @type {AbortSignal} */ signal) => {
      await this.fleet.loadNames({ ...this.#filter(), path: this.tree.chosen }, [...this.list.rows.keys()], signal);
      this.list.resize(this.fleet.total ?? 0);
      this.#showRows();
      const inView = [...this.list.rows.keys()].flatMap((index) => this.fleet.seriesAt(index) ?? []);
      await this.fleet.loadValues(inView, signal);
      this.#showRows();
      await this.fleet.loadTrends(inView, signal);
      this.#showRows();
    };
    this.rowsTask.start(load, { after, every: POLL_INTERVAL });
  }

  #showRows() {
    const { fleet, silentAfter } = this;
    const context = { table: fleet.table, now: this.feed.now(), silentAfter };
    for (const [index, row] of this.list.rows) {
      const series = fleet.seriesAt(index);
      showRow(row, series, fleet.sensors.get(series ?? ""), context);
    }
    refresh(this.#summary, fleet.total !== null && counted(fleet.total, this.silentOnly ? "silent sensor" : "sensor"));
    const isNarrowed = this.text || this.tree.chosen.length > 0;
    const why = isNarrowed
      ? "No sensor matches."
      : this.silentOnly
        ? "No sensor is silent."
        : "This table has no sensors yet.";
    refresh(this.#nothing, fleet.total === 0 && note(why));
  }
}
