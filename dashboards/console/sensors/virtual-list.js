// A list of any length, of which only the rows in view exist.

import { el } from "../dom.js";

/** Browsers cap an element's height. A longer list scrolls faster than its scrollbar instead. */
const MOST_PIXELS = 8_000_000;
const SPARE_ROWS = 4;

export class VirtualList {
  /** By index. @type {Map<number, HTMLAnchorElement>} */
  rows = new Map();
  total = 0;
  #content = el("div", { class: "rows" });

  /** @param {AbortSignal} signal @param {() => void} changed is called when other rows have come into view. */
  constructor(signal, changed) {
    this.changed = changed;
    const onkeydown = (/** @type {KeyboardEvent} */ event) => this.#moveFocus(event);
    this.element = el("div", { class: "list", onscroll: () => this.#layOut(), onkeydown }, this.#content);
    const resizes = new ResizeObserver(() => this.#layOut());
    resizes.observe(this.element);
    signal.addEventListener("abort", () => resizes.disconnect());
  }

  /** @param {number} total */
  resize(total) {
    this.total = total;
    this.#layOut();
  }

  #measure() {
    const rowHeight = parseFloat(getComputedStyle(this.element).getPropertyValue("--row-height")) || 1;
    const [full, view] = [this.total * rowHeight, this.element.clientHeight];
    const height = Math.min(full, MOST_PIXELS);
    return { rowHeight, view, height, speed: full > height ? (full - view) / (height - view) : 1 };
  }

  #layOut() {
    const { rowHeight, view, height, speed } = this.#measure();
    this.#content.style.height = `${height}px`;
    const scrolled = this.element.scrollTop;
    const first = Math.max(Math.floor((scrolled * speed) / rowHeight) - SPARE_ROWS, 0);
    const end = Math.min(Math.ceil((scrolled * speed + view) / rowHeight) + SPARE_ROWS, this.total);
    const gone = [...this.rows].filter(([index]) => index < first || index >= end);
    for (const [index, row] of gone) {
      row.remove();
      this.rows.delete(index);
    }
    const kept = this.rows.size;
    // From the last, so that each goes before its successor and the Tab key follows the order on screen.
    for (let index = end - 1; index >= first; index--) {
      const row =
        this.rows.get(index) ?? this.#content.insertBefore(el("a", { class: "row" }), this.rows.get(index + 1) ?? null);
      row.style.top = `${Math.round(index * rowHeight - scrolled * (speed - 1))}px`;
      this.rows.set(index, row);
    }
    if (this.rows.size > kept) this.changed();
  }

  /** @param {number} index */
  focus(index) {
    const { rowHeight, view, speed } = this.#measure();
    const top = index * rowHeight;
    this.element.scrollTop = Math.min(Math.max(this.element.scrollTop * speed, top + rowHeight - view), top) / speed;
    this.#layOut();
    const row = this.rows.get(index);
    // A row is not a link until its series has arrived.
    row?.setAttribute("tabindex", "0");
    row?.focus({ preventScroll: true });
  }

  /** @param {KeyboardEvent} event */
  #moveFocus(event) {
    const { rowHeight, view } = this.#measure();
    const page = Math.floor(view / rowHeight);
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity };
    const step = new Map(Object.entries(steps)).get(event.key);
    const [from] = [...this.rows].find(([, row]) => row === event.target) ?? [];
    if (step === undefined || from === undefined) return;
    event.preventDefault();
    this.focus(Math.min(Math.max(from + step, 0), this.total - 1));
  }
}
