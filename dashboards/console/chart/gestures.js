// What the mouse, a finger and the keys do to a chart.

import { box } from "../dom.js";

/** @typedef {import("./chart.js").Range} Range */

/** A shorter drag is a click. */
const DRAG_PIXELS = 8;
const CURSOR_STEPS = 100;

/** @param {Range} range @param {number} factor @param {number} centre */
export const scaled = ({ from, to }, factor, centre = (from + to) / 2) => ({
  from: centre - (centre - from) * factor,
  to: centre + (to - centre) * factor,
});

/** @param {Range} range @param {number} share of its length */
export const moved = ({ from, to }, share) => ({ from: from + (to - from) * share, to: to + (to - from) * share });

/** @param {import("./chart.js").Chart} chart */
export function listenForGestures(chart) {
  const { surface, handlers } = chart;
  const point = handlers.point ?? ((time) => chart.showCursor(time));
  const selection = box("selection");
  /** @type {number | null} */
  let anchor = null;

  /** @param {PointerEvent} event */
  const timeAt = (event) => {
    const { from = 0, to = 0, left = 0, right = 1 } = chart.frame ?? {};
    const share = (event.clientX - surface.getBoundingClientRect().left - left) / (right - left);
    return from + Math.min(Math.max(share, 0), 1) * (to - from);
  };
  /** @param {PointerEvent} event */
  const dragged = (event) => {
    if (anchor === null || !chart.frame) return null;
    const [from, to] = [Math.min(anchor, timeAt(event)), Math.max(anchor, timeAt(event))];
    const [left, right] = [chart.frame.x(from), chart.frame.x(to)];
    return right - left < DRAG_PIXELS ? null : { from, to, left, right };
  };
  const endDrag = () => {
    anchor = null;
    selection.remove();
  };

  surface.addEventListener("pointerdown", (event) => {
    point(timeAt(event));
    if (event.button !== 0 || !handlers.zoom) return;
    anchor = timeAt(event);
    surface.setPointerCapture(event.pointerId);
  });
  surface.addEventListener("pointermove", (event) => {
    point(timeAt(event));
    const drag = dragged(event);
    if (!drag) return selection.remove();
    Object.assign(selection.style, { left: `${drag.left}px`, width: `${drag.right - drag.left}px` });
    surface.append(selection);
  });
  surface.addEventListener("pointerup", (event) => {
    const drag = dragged(event);
    endDrag();
    if (drag) handlers.zoom?.({ from: drag.from, to: drag.to });
  });
  surface.addEventListener("pointercancel", endDrag);
  // A finger leaves as soon as it lifts, and its reading should stay.
  surface.addEventListener("pointerleave", (event) => event.pointerType === "touch" || point(null));
  surface.addEventListener("blur", () => point(null));
  surface.addEventListener("dblclick", () => chart.frame && handlers.zoom?.(scaled(chart.frame, 2)));
  surface.addEventListener("keydown", (event) => {
    const { frame, cursor } = chart;
    if (!frame || event.ctrlKey || event.metaKey || event.altKey) return;
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const factor = { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
    if (direction && event.shiftKey) handlers.zoom?.(moved(frame, direction / 2));
    else if (direction) {
      const next = (cursor ?? frame.to) + (direction * (frame.to - frame.from)) / CURSOR_STEPS;
      point(Math.min(Math.max(next, frame.from), frame.to));
    } else if (factor) handlers.zoom?.(scaled(frame, factor, cursor ?? undefined));
    else if (event.key === "Escape") endDrag();
    else return;
    event.preventDefault();
  });
}
