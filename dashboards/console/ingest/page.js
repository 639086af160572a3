// Ingest: what arrives from where, and whether all of it is stored.

import { Chart } from "../chart/chart.js";
import { Lines, cutAtGaps } from "../chart/lines.js";
import { box, el, refresh, span } from "../dom.js";
import { MINUTE, SECOND, age, count, duration, rate } from "../format.js";
import { counter, total } from "../status.js";
import { badge, card, facts, note, sentence, stat, table } from "../widgets.js";
import { explainForm } from "./explain.js";
import { rejectsCard } from "./rejects.js";

/** @typedef {import("../status.js").StatusFeed} StatusFeed */

/** @param {Status} status */
function account(status) {
  const [received, rejected] = [total(status, "received"), total(status, "rejected")];
  const retimed = total(status, "unusable_times");
  const sign = (/** @type {string} */ text) => span("sign", text);
  return [
    stat("Received", count(received), `since the start, ${duration(status.uptime_seconds * SECOND)} ago`),
    sign("="),
    stat(
      "Stored",
      count(total(status, "stored")),
      retimed ? `${count(retimed)} with an unusable time` : "and readable",
    ),
    sign("+"),
    stat("Ignored", count(total(status, "ignored")), "not readings, such as commands"),
    sign("+"),
    stat(
      "Rejected",
      count(rejected),
      rejected ? "the reasons are below" : "nothing was turned away",
      rejected > 0 && "warn",
    ),
  ];
}

/** @param {StatusFeed} feed */
function sources(feed) {
  const rows = Object.entries(feed.current.sources).map(([name, tally]) => {
    const last = feed.rates(counter("received", name)).at(-1);
    const rejected = span(tally.rejected ? "warn-text" : "", count(tally.rejected));
    return [
      name,
      last ? rate(last.rate) : "–",
      count(tally.received),
      count(tally.stored),
      count(tally.ignored),
      rejected,
    ];
  });
  return card(
    "Sources",
    table(["Source", "Per second", "Received", "Stored", "Ignored", "Rejected"], rows, (column) => column > 0),
  );
}

/** @param {Status} status */
function brokers({ mqtt, subscriptions, listeners }) {
  const losses = (/** @type {number} */ number) => span(number ? "warn-text" : "", count(number));
  const listener =
    mqtt &&
    facts([
      ["Listener", el("code", {}, listeners.mqtt)],
      ["Clients", count(mqtt.connections)],
      ["Subscriptions", count(mqtt.subscriptions)],
      ["Retained messages", count(mqtt.retained)],
      ["Clients turned away", losses(mqtt.connections_refused)],
      ["Missed by slow subscribers", losses(mqtt.relays_dropped)],
    ]);
  const subscribed = subscriptions.map(({ broker, topics, subscribed, problem, seconds_since_message: quiet }) => {
    const last = quiet === null ? "no message yet" : `last message ${age(quiet * SECOND)}`;
    const state = badge(subscribed ? "Subscribed" : "Not subscribed", subscribed ? "good" : "bad");
    return box(
      "outcome",
      state,
      el("code", {}, broker),
      note(problem ? sentence(problem) : `${topics.join(", ")} · ${last}`),
    );
  });
  return card("MQTT", listener ?? note("The listener is off."), ...subscribed);
}

/** @param {Chart} chart @param {StatusFeed} feed */
function showRates(chart, feed) {
  const lines = Object.keys(feed.current.sources).map((label, color) => {
    const points = feed.rates(counter("received", label)).map(({ time, rate: value }) => {
      return { time, value, low: value, high: value, text: rate(value) };
    });
    return { label, color, runs: cutAtGaps(points) };
  });
  const to = Date.parse(feed.current.time);
  const oldest = lines[0]?.runs[0]?.[0]?.time ?? to;
  chart.show(
    { from: Math.max(Math.min(oldest, to - MINUTE), to - 10 * MINUTE), to },
    new Lines(lines, { height: 140, fromZero: true }),
  );
}

/** @param {import("../location.js").Visit} visit */
export function ingestPage(visit) {
  const { feed, signal } = visit;
  if (feed.current.is_partial) {
    return box(
      "stack page",
      note("You may read only some tables, so this is only what was sent to those."),
      rejectsCard(visit, () => {}),
    );
  }
  const [totals, middle] = [box("account"), box("columns")];
  const [chart, explain] = [new Chart("Received per second", signal), explainForm(signal)];
  feed.watch(signal, (status) => {
    refresh(totals, ...account(status));
    refresh(middle, sources(feed), brokers(status));
    showRates(chart, feed);
  });
  return box(
    "stack page",
    totals,
    chart.element,
    middle,
    box("columns uneven", rejectsCard(visit, explain.tryMessage), explain.element),
  );
}
