// The tree of measurements, tags and topic levels. A branch is asked for when it is opened.

import { get } from "../api.js";
import { box, el, refresh, span } from "../dom.js";
import { count } from "../format.js";
import { button, icon } from "../widgets.js";

const BRANCHES_SHOWN = 100;

/** @param {string[]} path */
const keyOf = (path) => JSON.stringify(path);

export class Tree {
  element = el("ul", { class: "tree" });
  /** The branches below each path that is open. @type {Map<string, Listing<Branch> | null>} */
  #open = new Map();
  /** @type {Set<string>} */
  #closedByUser = new Set();

  /** @param {string[]} chosen @param {{ choose: (path: string[]) => void, opened: () => void }} handlers */
  constructor(chosen, handlers) {
    this.chosen = chosen;
    this.handlers = handlers;
    for (let depth = 0; depth === 0 || depth < chosen.length; depth++)
      this.#open.set(keyOf(chosen.slice(0, depth)), null);
  }

  /** Loads what is open, below `path`. @param {Query} search @param {AbortSignal} signal @param {string[]} path */
  async load(search, signal, path = []) {
    /** @type {Listing<Branch>} */
    const listing = await get("tree", { ...search, path, limit: BRANCHES_SHOWN }, signal);
    if (this.#open.has(keyOf(path))) this.#open.set(keyOf(path), listing);
    for (const { name, has_branches } of listing.items) {
      const key = keyOf([...path, name]);
      // A branch that offers no choice opens by itself, as do topics.
      const opensItself = listing.total === 1 || (path.length === 0 && name === "mqtt");
      if (has_branches && opensItself && !this.#open.has(key) && !this.#closedByUser.has(key))
        this.#open.set(key, null);
      if (this.#open.has(key)) await this.load(search, signal, [...path, name]);
    }
    if (path.length === 0) this.#show();
  }

  #show() {
    const series = this.#open.get(keyOf([]))?.items.reduce((sum, branch) => sum + branch.series, 0) ?? 0;
    const isWhole = (this.#open.get(keyOf([]))?.total ?? 0) <= BRANCHES_SHOWN;
    refresh(
      this.element,
      el("li", {}, box("branch", this.#choice([], "All sensors", isWhole ? series : null))),
      ...this.#below([]),
    );
  }

  /** @param {string[]} path @param {string} name @param {number | null} series */
  #choice(path, name, series) {
    const choose = () => {
      this.chosen = path;
      this.#show();
      this.handlers.choose(path);
    };
    const attributes = { type: "button", class: "choice", value: keyOf(path), title: name, onclick: choose };
    const isChosen = keyOf(path) === keyOf(this.chosen);
    const label = span(path.length === 2 ? "name tag" : "name", name || "(empty)");
    return el(
      "button",
      { ...attributes, "aria-current": isChosen && "true" },
      label,
      span("detail", series !== null && count(series)),
    );
  }

  /** @param {string[]} path @returns {HTMLElement[]} */
  #below(path) {
    const { items = [], total = 0 } = this.#open.get(keyOf(path)) ?? {};
    const branches = items.map(({ name, series, has_branches }) => {
      const [own, key] = [[...path, name], keyOf([...path, name])];
      const toggle = () => {
        if (this.#open.delete(key)) this.#closedByUser.add(key);
        else this.#open.set(key, null);
        this.#show();
        this.handlers.opened();
      };
      const state = {
        class: "tiny quiet",
        value: key,
        "aria-label": `Branches of ${name}`,
        "aria-expanded": `${this.#open.has(key)}`,
      };
      const opener = has_branches ? button(icon("right"), toggle, state) : span("leaf");
      return el("li", {}, box("branch", opener, this.#choice(own, name, series)), el("ul", {}, ...this.#below(own)));
    });
    return total > items.length
      ? [...branches, el("li", { class: "more" }, `${count(total - items.length)} more: search to find them`)]
      : branches;
  }
}
