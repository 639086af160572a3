// The form that shows what an MQTT message would become.

import { request } from "../api.js";
import { box, el, replace, span } from "../dom.js";
import { localTime } from "../format.js";
import { Task } from "../tasks.js";
import { badge, card, errorLine, facts, labelled, note, sentence, table } from "../widgets.js";

const OUTCOMES_SHOWN = 50;

/** @param {Outcome} outcome */
function describe(outcome) {
  if (outcome.kind === "publishes") return box("outcome", badge("Publishes", "plain"), el("code", {}, outcome.topic));
  if (outcome.kind === "ignored") return box("outcome", badge("Ignored", "plain"), sentence(outcome.reason));
  if (outcome.kind !== "reading") return box("outcome", badge("Rejected", "bad"), sentence(outcome.reason));
  const time = `${localTime(Date.parse(outcome.time))} (${outcome.time_source})`;
  const fields = outcome.fields.map(({ name, value, kind }) => [name, el("code", {}, value), span("detail", kind)]);
  return box(
    "outcome",
    badge("Would be stored", "good"),
    facts([
      ["Table", outcome.table],
      ["Series", el("code", {}, outcome.series)],
      ["Time", time],
    ]),
    table(["Field", "Value", "Type"], fields),
  );
}

/** @param {AbortSignal} signal */
export function explainForm(signal) {
  const [error, result] = [errorLine(), el("div", { class: "stack", role: "status" })];
  const task = new Task(signal, error.show);
  const plain = { spellcheck: "false", autocapitalize: "none" };
  const topic = el("input", { ...plain, required: true, placeholder: "barn/loft" });
  const payload = el("textarea", { ...plain, rows: 4, placeholder: '{"temp": 18.2, "door": "open"}' });
  const explain = () =>
    task.start(async (signal) => {
      replace(result);
      const reply = await request("POST", "explain", { topic: topic.value, payload: payload.value }, signal);
      /** @type {{ rule: string, outcomes: Outcome[] }} */
      const { rule, outcomes } = await reply.json();
      const more = outcomes.length > OUTCOMES_SHOWN && note(`And ${outcomes.length - OUTCOMES_SHOWN} more.`);
      replace(
        result,
        ...outcomes.slice(0, OUTCOMES_SHOWN).map(describe),
        more,
        note("By the rule ", el("code", {}, rule), "."),
      );
    });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    explain();
  };
  const form = el(
    "form",
    { class: "stack", onsubmit },
    labelled("Topic", topic),
    labelled("Payload", payload),
    el("button", { class: "primary" }, "Explain"),
  );
  return {
    element: card(
      "Explain a message",
      note("See what an MQTT message would become. Nothing is stored."),
      form,
      error.element,
      result,
    ),
    /** @param {string} itsTopic @param {string} itsPayload */
    tryMessage(itsTopic, itsPayload) {
      [topic.value, payload.value] = [itsTopic, itsPayload];
      payload.focus();
      explain();
    },
  };
}
