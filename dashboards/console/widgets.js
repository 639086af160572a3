// The pieces that the pages are made of.

import { box, el, refresh, span, svg } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */

const ICONS = {
  close: "M4 4l8 8M12 4l-8 8",
  left: "M10 3L5 8l5 5",
  right: "M6 3l5 5-5 5",
  zoomOut: "M11.5 7a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0M10.4 10.4L14 14M5 7h4",
  theme: "M13.5 9.6A6 6 0 0 1 6.4 2.5a6 6 0 1 0 7.1 7.1z",
};

/** @param {keyof typeof ICONS} name */
export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));

/** @param {Child} label @param {() => unknown} onclick @param {import("./dom.js").Attributes} attributes */
export const button = (label, onclick, attributes = {}) =>
  el("button", { type: "button", onclick, ...attributes }, label);

/** @param {keyof typeof ICONS} name @param {string} label @param {() => unknown} onclick */
export const iconButton = (name, label, onclick, style = "square") =>
  button(icon(name), onclick, { class: style, title: label, "aria-label": label });

/** @param {string} label @param {HTMLElement} control */
export const labelled = (label, control) => el("label", { class: "field" }, span("label", label), control);

/** @param {string} title @param {Child[]} content */
export const card = (title, ...content) => el("section", { class: "card" }, el("h2", {}, title), ...content);

/** @param {Child[]} text */
export const note = (...text) => el("p", { class: "note" }, ...text);

/** @param {string} label @param {string} value @param {string} detail @param {"bad" | "warn" | false} tone */
export const stat = (label, value, detail, tone = false) =>
  box(`stat ${tone || ""}`, span("label", label), el("strong", {}, value), span("detail", detail));

/** @param {string} text @param {"good" | "bad" | "warn" | "plain"} tone */
export const badge = (text, tone) => span(`badge ${tone}`, text);

/** @param {[string, Child][]} entries */
export const facts = (entries) =>
  el("dl", { class: "facts" }, ...entries.flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));

/**
 * @param {string[]} headings
 * @param {Child[][]} rows
 * @param {(column: number) => boolean} isNumeric
 */
export function table(headings, rows, isNumeric = () => false) {
  const align = (/** @type {number} */ column) => isNumeric(column) && "numeric";
  const head = el("tr", {}, ...headings.map((name, at) => el("th", { scope: "col", class: align(at) }, name)));
  const body = rows.map((row) => el("tr", {}, ...row.map((cell, at) => el("td", { class: align(at) }, cell))));
  return box("table", el("table", {}, el("thead", {}, head), el("tbody", {}, ...body)));
}

/** @param {string} text */
export function command(text) {
  // A line breaks between options, and not inside their dashes.
  const code = el("code", {}, ...text.split(/( )(?=--)/).map((part) => (part === " " ? part : el("span", {}, part))));
  const copy = button("Copy", async () => {
    getSelection()?.selectAllChildren(code);
    // Over plain HTTP beyond loopback there is no `navigator.clipboard`.
    const copied = await navigator.clipboard?.writeText(code.textContent ?? "").then(
      () => true,
      () => false,
    );
    copy.textContent = copied || document.execCommand("copy") ? "Copied" : "Selected";
    setTimeout(() => (copy.textContent = "Copy"), 1500);
  });
  return box("command", code, copy);
}

/** @param {unknown} error */
export function sentence(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.replace(/^[a-z]+ /, (word) => word.charAt(0).toUpperCase() + word.slice(1)).replace(/[^.?]$/, "$&.");
}

/** A place for a task's error. When the daemon is away, the banner above the page says so instead. */
export function errorLine() {
  const element = el("div", { class: "error", role: "alert" });
  const isAway = (/** @type {unknown} */ error) => error instanceof Error && "status" in error && error.status === 0;
  return {
    element,
    show: (/** @type {unknown} */ error) => refresh(element, !!error && !isAway(error) && sentence(error)),
  };
}

/**
 * A choice among the readings tables, which is hidden while there is only one.
 * @param {import("./location.js").Visit} visit
 * @param {string} chosen
 * @param {(table: string) => void} choose
 */
export function tableChoice({ feed, signal }, chosen, choose) {
  const select = el("select", { "aria-label": "Table" });
  select.addEventListener("change", () => choose(select.value));
  feed.watch(signal, ({ tables }) => {
    const names = new Set([...Object.keys(tables).filter((name) => tables[name]?.kind === "readings"), chosen]);
    refresh(select, ...[...names].map((name) => el("option", { value: name, selected: name === chosen }, name)));
    select.hidden = names.size < 2;
  });
  return select;
}
