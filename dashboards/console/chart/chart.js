// A chart over time on a canvas: its axes, its legend, and the cursor that reads its values.

import { box, el, refresh, span } from "../dom.js";
import { MINUTE, localTime } from "../format.js";
import { colorName, themed } from "../theme.js";
import { iconButton } from "../widgets.js";
import { listenForGestures } from "./gestures.js";
import { timeTicks } from "./ticks.js";

/**
 * @typedef {{ from: number, to: number }} Range
 *
 * @typedef {object} Area Where the data goes, in CSS pixels.
 * @property {number} left
 * @property {number} right
 * @property {number} top
 * @property {number} bottom
 * @property {(time: number) => number} x
 * @property {(position: number) => number} snap moves a position to the nearest edge between device pixels.
 *
 * @typedef {Range & Area} Frame
 *
 * @typedef {object} Plot What a chart shows.
 * @property {{ label: string, color: number }[]} items
 * @property {number} height
 * @property {(frame: Frame) => { y: number, label: string }[]} scale is called before the others.
 * @property {(pen: CanvasRenderingContext2D, frame: Frame) => void} draw
 * @property {(frame: Frame, time: number | null) => ({ text: string, detail: string, time?: number, y?: number } | null)[]} read
 *   gives each item's value at a time, or else its last.
 *
 * @typedef {object} Handlers
 * @property {(range: Range) => void} [zoom]
 * @property {(time: number | null) => void} [point]
 * @property {(item: number) => void} [remove]
 */

const MARGIN = { left: 52, right: 8, top: 8, bottom: 36 };
const PIXELS_PER_TICK = 88;

export class Chart {
  #canvas = el("canvas");
  #marks = el("div", { role: "status" });
  #legend = el("ul", { class: "legend" });
  /** @type {{ plot: Plot, range: Range } | null} */
  #content = null;
  /** @type {Frame | null} */
  frame = null;
  /** @type {number | null} */
  cursor = null;

  /** @param {string} title @param {AbortSignal} signal @param {Handlers} handlers */
  constructor(title, signal, handlers = {}) {
    this.handlers = handlers;
    const keys = `Arrow keys read values${handlers.zoom ? "; with Shift they pan; + and - zoom" : ""}.`;
    const label = `Chart of ${title}. ${keys}`;
    this.surface = el(
      "div",
      { class: "surface", tabindex: 0, role: "application", "aria-label": label },
      this.#canvas,
      this.#marks,
    );
    this.element = el(
      "section",
      { class: "card chart" },
      box("heading", el("h2", {}, title), this.#legend),
      this.surface,
    );
    const resizes = new ResizeObserver(() => this.#draw());
    resizes.observe(this.surface);
    signal.addEventListener("abort", () => resizes.disconnect());
    for (const event of ["themechange", "resize"]) addEventListener(event, () => this.#draw(), { signal });
    listenForGestures(this);
  }

  /** @param {Range} range @param {Plot | undefined} plot */
  show(range, plot = this.#content?.plot) {
    if (!plot) return;
    this.#content = { plot, range };
    this.surface.style.height = `${plot.height + MARGIN.top + MARGIN.bottom}px`;
    this.#draw();
  }

  #draw() {
    const [pen, width, ratio] = [this.#canvas.getContext("2d"), this.surface.clientWidth, devicePixelRatio];
    if (!this.#content || !pen || width === 0) return;
    const { plot, range } = this.#content;
    // The canvas has a whole number of device pixels and is shown at just that size, so nothing is resampled.
    this.#canvas.width = Math.floor(width * ratio);
    this.#canvas.height = Math.floor(this.surface.clientHeight * ratio);
    Object.assign(this.#canvas.style, {
      width: `${this.#canvas.width / ratio}px`,
      height: `${this.#canvas.height / ratio}px`,
    });
    pen.scale(ratio, ratio);
    pen.font = `11px ${themed("--font")}`;
    /** @type {Frame} */
    const frame = {
      ...range,
      left: MARGIN.left,
      right: width - MARGIN.right,
      top: MARGIN.top,
      bottom: MARGIN.top + plot.height,
      x: (time) => frame.left + ((time - range.from) / (range.to - range.from)) * (frame.right - frame.left),
      snap: (position) => Math.round(position * ratio) / ratio,
    };
    const levels = plot.scale(frame);
    frame.left = Math.max(frame.left, ...levels.map(({ label }) => Math.ceil(pen.measureText(label).width) + 10));
    drawAxes(pen, frame, levels);
    pen.beginPath();
    pen.rect(frame.left, 0, width - frame.left - MARGIN.right / 2, frame.bottom + 4);
    pen.clip();
    plot.draw(pen, frame);
    this.frame = frame;
    this.#showLegend(frame, plot);
    this.showCursor(this.cursor);
  }

  /** @param {Frame} frame @param {Plot} plot */
  #showLegend(frame, plot) {
    const [values, { remove }] = [plot.read(frame, null), this.handlers];
    const entries = plot.items.map(({ label, color }, index) => {
      const remover = remove && iconButton("close", `Remove ${label}`, () => remove(index), "tiny quiet");
      return entry(label, color, el("strong", {}, values[index]?.text ?? "–"), remover);
    });
    refresh(this.#legend, ...entries);
  }

  /** @param {number | null} time */
  showCursor(time) {
    this.cursor = time;
    const [frame, plot] = [this.frame, this.#content?.plot];
    if (!frame || !plot || time === null || time < frame.from || time > frame.to) return this.#marks.replaceChildren();
    const values = plot.read(frame, time);
    const found = plot.items.flatMap((item, index) => (values[index] ? [{ ...item, ...values[index] }] : []));
    const dots = found.map(({ time, y, color }) => {
      const place = time !== undefined && { "--x": `${frame.x(time)}px`, "--y": `${y}px` };
      return place && el("i", { class: "dot", ...place, "--color": `var(${colorName(color)})` });
    });
    const rows = found.map(({ label, color, text, detail }) =>
      entry(plot.items.length > 1 && label, color, el("strong", {}, text), span("detail", detail)),
    );
    const x = `${frame.snap(frame.x(time))}px`;
    const side = time > (frame.from + frame.to) / 2 ? "before" : "after";
    const readAt = found.every((it) => it.time === found[0]?.time) ? (found[0]?.time ?? time) : time;
    const clock = localTime(readAt, frame.to - frame.from < 5 * MINUTE ? 23 : 19);
    const readout = el(
      "ul",
      { class: `legend readout ${side}`, "--x": x },
      el("li", { class: "detail" }, clock),
      ...rows,
    );
    refresh(this.#marks, el("i", { class: "cursor", "--x": x }), ...dots, readout);
  }
}

/** @param {string | false} label @param {number} color @param {import("../dom.js").Child[]} rest */
function entry(label, color, ...rest) {
  const name = label && el("span", { class: "name", title: label }, label);
  return el("li", {}, el("i", { class: "swatch", "--color": `var(${colorName(color)})` }), name, ...rest);
}

/** @param {CanvasRenderingContext2D} pen @param {Frame} frame @param {{ y: number, label: string }[]} levels */
function drawAxes(pen, { from, to, left, right, top, bottom, x, snap }, levels) {
  const ticks = timeTicks(from, to, Math.max((right - left) / PIXELS_PER_TICK, 2));
  const hairline = Math.max(Math.floor(devicePixelRatio), 1) / devicePixelRatio;
  pen.fillStyle = themed("--grid");
  for (const { y } of [...levels, { y: bottom }]) pen.fillRect(left, snap(y), right - left, hairline);
  for (const { time } of ticks) pen.fillRect(snap(x(time)), top, hairline, bottom - top + 4);
  [pen.fillStyle, pen.textAlign, pen.textBaseline] = [themed("--muted"), "right", "middle"];
  for (const { y, label } of levels) pen.fillText(label, left - 8, snap(y));
  pen.textAlign = "center";
  for (const { time, label, context } of ticks) {
    [label, context].forEach((text, line) => {
      const middle = Math.min(x(time), right + MARGIN.right - pen.measureText(text).width / 2 - 1);
      pen.fillText(text, snap(middle), bottom + 14 + 14 * line);
    });
  }
}
