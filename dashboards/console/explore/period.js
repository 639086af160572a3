// The controls for the range of time.

import { moved, scaled } from "../chart/gestures.js";
import { box, el, span } from "../dom.js";
import { DAY, exactDuration, localTime } from "../format.js";
import { button, iconButton, labelled } from "../widgets.js";
import { PRESETS, fixed, rangeOf } from "./view.js";

/** @typedef {import("./view.js").View} View */

/** @param {() => View} view @param {(change: Partial<View>) => void} change @param {() => number} now */
export function periodControls(view, change, now) {
  const range = () => rangeOf(view(), now());
  const presets = PRESETS.map((length) =>
    button(length === 365 * DAY ? "1y" : exactDuration(length), () => change({ length, to: null })),
  );
  const live = button("Live", () => change({ to: view().to === null ? now() : null }), { class: "live" });
  const zoomOut = () =>
    change(view().to === null ? { length: fixed(scaled(range(), 2)).length } : fixed(scaled(range(), 2)));
  const steps = span(
    "joined",
    iconButton("left", "Earlier", () => change(fixed(moved(range(), -0.5)))),
    iconButton("zoomOut", "Zoom out", zoomOut),
    iconButton("right", "Later", () => change(fixed(moved(range(), 0.5)))),
  );

  const timeInput = () => el("input", { type: "datetime-local", step: 1, required: true });
  const [from, to, summary] = [timeInput(), timeInput(), el("summary")];
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const chosen = { from: +new Date(from.value), to: +new Date(to.value) };
    to.setCustomValidity(chosen.from < chosen.to ? "" : "This must be after From.");
    if (!to.reportValidity()) return;
    custom.open = false;
    change(fixed(chosen));
  };
  const form = el(
    "form",
    { class: "card", onsubmit },
    labelled("From", from),
    labelled("To", to),
    el("button", { class: "primary" }, "Show"),
  );
  form.addEventListener("input", () => to.setCustomValidity(""));
  const ontoggle = () => {
    [from.value, to.value] = [localTime(range().from), localTime(range().to)];
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => event.key === "Escape" && (custom.open = false);
  const custom = el("details", { class: "custom", ontoggle, onkeydown }, summary, form);

  const show = () => {
    const { length, to } = view();
    presets.forEach((preset, at) => preset.setAttribute("aria-pressed", `${to === null && length === PRESETS[at]}`));
    live.setAttribute("aria-pressed", `${to === null}`);
    const [start, end] = [localTime(range().from), localTime(range().to)];
    const until = start.slice(0, 10) === end.slice(0, 10) ? end.slice(11) : end;
    summary.textContent = to === null ? "Custom" : `${start} – ${until}`;
  };
  return { element: box("period", span("joined presets", ...presets), custom, steps, live), show };
}
