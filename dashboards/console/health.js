// Whether anything is being lost: a word in the header of every page, and a banner for what needs attention.

import { box, el } from "./dom.js";
import { count, counted, size } from "./format.js";
import { link } from "./location.js";
import { total } from "./status.js";
import { sentence } from "./widgets.js";

const LOW_DISK_BYTES = 2 ** 29;

/** @param {Status} status */
export const diskLeft = (status) => Math.max(status.disk_free_bytes - status.disk_reserve_bytes, 0);

/** @param {Status} status */
export const isDiskLow = (status) => diskLeft(status) < LOW_DISK_BYTES;

/** @typedef {{ tone: "bad" | "warn", word: string, text: string, page: string }} Concern */

/** The worst first. @param {Status} status @returns {Concern[]} */
function concerns(status) {
  /** @type {Concern[]} */
  const found = status.problems.map((text) => ({
    tone: "bad",
    word: "Not ready",
    text: sentence(text),
    page: "ingest",
  }));
  if (status.damage.length > 0) {
    const tone = status.damage.every(({ harm }) => harm === "none") ? "warn" : "bad";
    const text = `${counted(status.damage.length, "file is", "files are")} damaged. The Storage page says what is affected.`;
    found.push({ tone, word: "Damage", text, page: "storage" });
  }
  if (isDiskLow(status)) {
    const text = `There is room for only ${size(diskLeft(status))} more.`;
    found.push({ tone: "warn", word: "Disk low", text, page: "storage" });
  }
  if (status.schema_error) {
    const text = `The schema files are not in force: ${status.schema_error}`;
    found.push({ tone: "warn", word: "Schema error", text, page: "ingest" });
  }
  return found;
}

/** @param {Status} status @param {unknown} error is why the status is out of date, if it is. */
export function health(status, error) {
  /** @type {Concern[]} */
  const all = error ? [{ tone: "bad", word: "Offline", text: sentence(error), page: "ingest" }] : concerns(status);
  const rejected = total(status, "rejected");
  const calm = rejected
    ? { tone: "warn", word: `${count(rejected)} rejected` }
    : { tone: "good", word: status.is_partial ? "Ready" : "Healthy" };
  const { tone, word, page } = all[0] ?? { ...calm, page: "ingest" };
  return {
    summary: el("a", { class: `badge ${tone}`, href: link(page) }, word),
    banners: all.map(({ tone, word, text }) => box(`banner ${tone}`, el("strong", {}, word), text)),
  };
}
