// Storage: the disk, the log, the caches, and each table.

import { box, el, refresh } from "../dom.js";
import { count, counted, size } from "../format.js";
import { diskLeft, isDiskLow } from "../health.js";
import { chooseTable, link } from "../location.js";
import { card, facts, note, sentence, stat, table } from "../widgets.js";
import { regionsCard, retention, schemaCard } from "./regions.js";

/** @param {Region[]} regions @param {"memstore_bytes" | "files" | "file_bytes"} name */
const sum = (regions, name) => regions.reduce((sum, region) => sum + region[name], 0);

/** @param {Status} status */
function overview(status) {
  const { store, block_cache: cache, max_size_bytes: cap } = status;
  const regions = Object.values(status.tables).flatMap((table) => table.regions);
  const files = counted(sum(regions, "files"), "store file");
  const spared = cache.bloom_checks ? `${Math.round((100 * cache.bloom_skips) / cache.bloom_checks)}%` : "–";
  return box(
    "stats",
    stat("On disk", size(status.disk_bytes), cap === null ? files : `${files}; capped at ${size(cap)}`),
    stat(
      "Disk left",
      size(diskLeft(status)),
      `and ${size(status.disk_reserve_bytes)} in reserve`,
      isDiskLow(status) && "warn",
    ),
    stat("Memstores", size(sum(regions, "memstore_bytes")), `flushed at ${size(store.memstore_limit_bytes)}`),
    stat("Write-ahead log", size(store.wal_bytes), counted(store.wal_segments, "segment")),
    stat("Block cache", size(cache.bytes), `of ${size(store.cache_limit_bytes)}`),
    stat("Bloom filters", spared, `of ${counted(cache.bloom_checks, "read")} spared`),
  );
}

/** @param {Status} status */
function activity({ store, block_cache: cache }) {
  return card(
    "Since the start",
    facts([
      ["Flushes", count(store.flushes)],
      ["Compactions", `${count(store.compactions)}${store.is_compacting ? ", and one is running" : ""}`],
      ["Cache misses", count(cache.misses)],
      ["Reads spared by Bloom filters", count(cache.bloom_skips)],
    ]),
  );
}

/** @param {Status} status @param {string} chosen */
function tables(status, chosen) {
  const rows = Object.entries(status.tables).map(([name, { kind, series, families, regions, bytes_per_value }]) => [
    el("a", { href: link("storage", { table: name }), "aria-current": name === chosen && "true" }, name),
    kind,
    [...new Set(families.map(retention))].join(", "),
    kind === "plain" ? "–" : count(series),
    count(regions.length),
    size(sum(regions, "memstore_bytes")),
    count(sum(regions, "files")),
    size(sum(regions, "file_bytes")),
    bytes_per_value === null ? "–" : `${Number(bytes_per_value.toPrecision(2))}`,
  ]);
  const headings = ["Table", "Kind", "Kept", "Series", "Regions", "Memstore", "Files", "Size", "Bytes per value"];
  return card(
    "Tables",
    rows.length ? table(headings, rows, (column) => column > 2) : note("There is no table that you may read."),
  );
}

/** @param {Status} status */
function damage({ damage }) {
  const rows = damage.map(({ file, description }) => box("outcome", el("code", {}, file), note(sentence(description))));
  const advice = note(
    "Run ",
    el("code", {}, "saltern check"),
    " to see what is affected, and restore it from a backup.",
  );
  return rows.length > 0 && card("Damage", ...rows, advice);
}

/** @param {import("../location.js").Visit} visit */
export function storagePage(visit) {
  const [page, name] = [box("stack page"), chooseTable(visit)];
  visit.feed.watch(visit.signal, (status) => {
    const chosen = new Map(Object.entries(status.tables)).get(name);
    const details = box("columns even", chosen && schemaCard(name, chosen), activity(status));
    refresh(
      page,
      overview(status),
      damage(status),
      tables(status, name),
      chosen && regionsCard(name, chosen, visit.feed),
      details,
    );
  });
  return page;
}
