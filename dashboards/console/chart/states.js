// Booleans and text as a timeline: a lane for each series, in which a value holds until the next.

import { stateOf } from "../series.js";
import { colorName, themed } from "../theme.js";

/** @typedef {import("./chart.js").Frame} Frame */
/** @typedef {import("./chart.js").Plot} Plot */
/** @typedef {{ from: number, to: number, text: string }} Spell */
/** @typedef {{ label: string, color: number, spells: Spell[] }} Lane */

const LANE_HEIGHT = 26;
const LANE_GAP = 6;

/** @param {{ time: number, text: string }[]} changes oldest first. @param {number} end @returns {Spell[]} */
export function spellsOf(changes, end) {
  const starts = changes.filter((change, index) => change.text !== changes[index - 1]?.text);
  return starts.map(({ time, text }, index) => ({
    from: time,
    to: starts[index + 1]?.time ?? Math.max(end, time),
    text,
  }));
}

/** @implements {Plot} */
export class States {
  /** @param {Lane[]} lanes */
  constructor(lanes) {
    this.items = lanes;
    this.height = lanes.length * (LANE_HEIGHT + LANE_GAP) + LANE_GAP;
  }

  scale() {
    return [];
  }

  /** @param {CanvasRenderingContext2D} pen @param {Frame} frame */
  draw(pen, frame) {
    const texts = [...new Set(this.items.flatMap((lane) => lane.spells.map((spell) => spell.text)))].sort();
    const palette = Array.from({ length: 8 }, (_, index) => themed(colorName(index)));
    const places = new Map(texts.map((text, index) => [text, index]));
    const [idle, surface, ink] = [themed("--idle"), themed("--surface"), themed("--text")];
    [pen.textAlign, pen.textBaseline] = ["left", "middle"];
    this.items.forEach((lane, index) => {
      const top = frame.top + LANE_GAP + index * (LANE_HEIGHT + LANE_GAP);
      const visible = lane.spells.filter((spell) => spell.to >= frame.from && spell.from <= frame.to);
      // Brief spells go last, so that each keeps at least a pixel.
      for (const { from, to, text } of visible.sort((a, b) => b.to - b.from - (a.to - a.from))) {
        const left = frame.snap(Math.max(frame.x(from), frame.left));
        const width = Math.max(frame.snap(Math.min(frame.x(to), frame.right)) - left, 1);
        const state = stateOf(text);
        const color = palette[(state === 1 ? lane.color : (places.get(text) ?? 0)) % palette.length];
        pen.fillStyle = state === 0 ? idle : (color ?? idle);
        pen.fillRect(left, top, width, LANE_HEIGHT);
        pen.fillStyle = state === 0 ? ink : surface;
        if (width > 24 && pen.measureText(text).width + 12 < width)
          pen.fillText(text, left + 6, top + LANE_HEIGHT / 2 + 0.5);
      }
    });
  }

  /** @param {Frame} frame @param {number | null} time */
  read(frame, time) {
    return this.items.map(({ spells }) => {
      const spell = spells.findLast((spell) => spell.from <= (time ?? frame.to));
      return spell && (time === null || time <= spell.to) ? { text: spell.text || '""', detail: "" } : null;
    });
  }
}
