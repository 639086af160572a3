// Numbers as lines, each with a band from the least to the greatest value where a point stands for many.

import { brief } from "../format.js";
import { colorName, themed } from "../theme.js";
import { valueTicks } from "./ticks.js";

/** @typedef {import("./chart.js").Frame} Frame */
/** @typedef {import("./chart.js").Plot} Plot */
/** @typedef {{ time: number, value: number, low: number, high: number, text?: string }} Point */
/** @typedef {{ label: string, color: number, runs: Point[][] }} Line a run is a stretch without a gap. */

/** A pause this many times the usual one is a gap. */
const GAP_FACTOR = 4;
/** With this many pixels for each, readings are marked. */
const PIXELS_PER_DOT = 24;
const SNAP_PIXELS = 40;

/** @param {number[]} numbers @param {number} share */
const quantile = (numbers, share) => numbers.toSorted((a, b) => a - b)[Math.floor((numbers.length - 1) * share)] ?? 0;

/** Cuts points into runs at each silence, and at each point whose value is not a number. @param {Point[]} points */
export function cutAtGaps(points) {
  const pauses = points.map((point, index) => point.time - (points[index - 1]?.time ?? point.time));
  const usual = quantile(pauses.slice(1), 0.75);
  // Its neighbours count too, so that a stretch in which the device sent less often is still a line.
  const isGap = (/** @type {number} */ index) => {
    const pause = (pauses[index] ?? 0) / GAP_FACTOR;
    return pause > Math.max(usual, 1) && pause > quantile(pauses.slice(Math.max(index - 3, 1), index + 4), 0.5);
  };
  /** @type {Point[][]} */
  const runs = [[]];
  points.forEach((point, index) => {
    if (Number.isNaN(point.value) || isGap(index)) runs.push([]);
    if (!Number.isNaN(point.value)) runs.at(-1)?.push(point);
  });
  return runs.filter((run) => run.length > 0);
}

/** @param {CanvasRenderingContext2D} pen @param {number} x @param {number} y @param {number} radius */
function dot(pen, x, y, radius) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
}

/** A mean is shown with one more decimal than the values that it is of. @param {Point} point */
function meanText({ value, low, high }) {
  const decimals = Math.max(...[low, high].map((end) => /\.(\d+)$/.exec(brief(end))?.[1]?.length ?? 0));
  return brief(Math.abs(value) < 1e-4 ? value : Number(value.toFixed(decimals + 1)));
}

/** @implements {Plot} */
export class Lines {
  /** @type {(value: number) => number} */
  #y = () => 0;

  /** @param {Line[]} lines @param {{ height?: number, fromZero?: boolean }} options */
  constructor(lines, { height = 190, fromZero = false } = {}) {
    this.items = lines;
    this.height = height;
    this.fromZero = fromZero;
  }

  /** @param {Line} line @param {{ from: number, to: number }} range */
  #visible(line, { from, to }) {
    return line.runs.flat().filter((point) => point.time >= from && point.time <= to);
  }

  /** @param {Frame} frame */
  scale(frame) {
    const points = this.items.flatMap((line) => this.#visible(line, frame));
    if (points.length === 0) return [];
    const low = points.reduce((low, point) => Math.min(low, point.low), this.fromZero ? 0 : Infinity);
    const high = points.reduce((high, point) => Math.max(high, point.high), -Infinity);
    const ticks = valueTicks(low, high, Math.max(this.height / 40, 2));
    const [bottom, top] = [ticks[0]?.value ?? 0, ticks.at(-1)?.value ?? 1];
    this.#y = (value) => frame.bottom - ((value / 2 - bottom / 2) / (top / 2 - bottom / 2)) * this.height;
    return ticks.map(({ value, label }) => ({ y: this.#y(value), label }));
  }

  /** @param {CanvasRenderingContext2D} pen @param {Frame} frame */
  draw(pen, frame) {
    const [x, y] = [frame.x, this.#y];
    for (const line of this.items) {
      const shown = this.#visible(line, frame).length;
      if (shown === 0) continue;
      pen.strokeStyle = pen.fillStyle = themed(colorName(line.color));
      pen.lineJoin = "round";
      for (const run of line.runs) {
        if (run.some((point) => point.low < point.high)) this.#drawBand(pen, frame, run);
        pen.lineWidth = 1.5;
        pen.beginPath();
        run.forEach((point) => pen.lineTo(x(point.time), y(point.value)));
        pen.stroke();
        const isSparse = shown * PIXELS_PER_DOT < frame.right - frame.left;
        if (isSparse || run.length === 1) run.forEach((point) => dot(pen, x(point.time), y(point.value), 2.25));
      }
    }
  }

  /** It is outlined too, or a spike one bucket wide would fade to nothing. @param {CanvasRenderingContext2D} pen @param {Frame} frame @param {Point[]} run */
  #drawBand(pen, { x }, run) {
    pen.beginPath();
    run.forEach((point) => pen.lineTo(x(point.time), this.#y(point.high)));
    run.toReversed().forEach((point) => pen.lineTo(x(point.time), this.#y(point.low)));
    pen.closePath();
    [pen.globalAlpha, pen.lineWidth] = [0.16, 0.75];
    pen.fill();
    pen.globalAlpha = 0.45;
    pen.stroke();
    pen.globalAlpha = 1;
  }

  /** @param {Frame} frame @param {number | null} time */
  read(frame, time) {
    return this.items.map((line) => {
      const points = this.#visible(line, frame);
      const distance = (/** @type {Point} */ point) => Math.abs(frame.x(point.time) - frame.x(time ?? frame.to));
      const point = points.reduce(
        (best, point) => (best && distance(best) < distance(point) ? best : point),
        points[0],
      );
      if (!point || (time !== null && distance(point) > SNAP_PIXELS)) return null;
      const spread = time !== null && point.low < point.high ? `${brief(point.low)} – ${brief(point.high)}` : "";
      return { text: point.text ?? meanText(point), detail: spread, time: point.time, y: this.#y(point.value) };
    });
  }
}
