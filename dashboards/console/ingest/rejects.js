// Recent input that was not stored, and why.

import { get } from "../api.js";
import { box, el, refresh, span } from "../dom.js";
import { age, count, localTime } from "../format.js";
import { total } from "../status.js";
import { Task } from "../tasks.js";
import { badge, button, card, errorLine, note, sentence } from "../widgets.js";

const REJECTS_SHOWN = 20;

/** @param {import("../location.js").Visit} visit @param {(topic: string, payload: string) => void} explain */
export function rejectsCard({ feed, signal }, explain) {
  const [error, list] = [errorLine(), el("ul", { class: "rejects" })];
  const task = new Task(signal, error.show);

  /** @param {Reject} reject */
  const entry = ({ kind, time, source, reason, topic, table, line, input, count: times = 1 }) => {
    const place = topic ?? (line === undefined ? "" : `line ${line} for ${table}`);
    const canExplain = typeof topic === "string" && input !== undefined;
    const retry =
      canExplain && button("Explain", () => explain(topic, input), { class: "chip", value: `${topic} ${input}` });
    const when = el(
      "span",
      { class: "detail when", title: localTime(Date.parse(time)) },
      age(feed.now() - Date.parse(time)),
    );
    const label = `${kind === "rejected" ? "Rejected" : "Ignored"}${times > 1 ? ` ×${count(times)}` : ""}`;
    const heading = box(
      "origin",
      badge(label, kind === "rejected" ? "bad" : "plain"),
      span("place", [source, place].filter(Boolean).join(" · ")),
      retry,
      when,
    );
    return el("li", {}, heading, el("p", {}, sentence(reason)), input ? el("code", {}, input) : null);
  };

  /** @type {Reject[] | null} */
  let rejects = null;
  let [counted, isLoading] = [-1, false];
  const show = () => {
    const none = rejects?.length === 0 && el("li", {}, note("Nothing has been rejected or ignored."));
    refresh(list, ...(rejects ?? []).map(entry), none);
  };
  const load = async (/** @type {AbortSignal} */ signal) => {
    rejects = /** @type {{ rejects: Reject[] }} */ (await get("rejects", { limit: REJECTS_SHOWN }, signal)).rejects;
    show();
  };
  feed.watch(signal, (status) => {
    show();
    const unstored = total(status, "received") - total(status, "stored") + (status.sources.replay?.stored ?? 0);
    if (isLoading || (rejects && unstored === counted && !status.is_partial)) return;
    [counted, isLoading] = [unstored, true];
    task.start(load).then(() => (isLoading = false));
  });
  return card("Recently rejected or ignored", error.element, list);
}
