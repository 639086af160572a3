// What a daemon with no data shows: how to send it a first reading.

import { box, el, refresh, replace, span } from "../dom.js";
import { daemonUrl, needsCredentials, quote } from "../shell-words.js";
import { command, note } from "../widgets.js";

/** @param {string} title @param {string} text */
const way = (title, text) => box("way", el("h3", {}, title), command(text));

/** @param {Status} status */
function welcome({ listeners, subscriptions }) {
  const [, scheme, host = "", port] = /^(\w+):\/\/\[?(.*?)\]?:(\d+)$/.exec(listeners.mqtt ?? "") ?? [];
  const reachable = ["0.0.0.0", "::"].includes(host) ? location.hostname.replace(/[[\]]/g, "") : host;
  const login = needsCredentials() ? " -u NAME -P SECRET" : "";
  const publish = `mosquitto_pub -h ${quote(reachable)} -p ${port}${scheme === "mqtts" ? " --tls-use-os-certs" : ""}${login}`;
  const curl = `curl${needsCredentials() ? " -u NAME" : ""} -d 'weather,site=roof temp=21.5,humidity=48i'`;
  return el(
    "section",
    { class: "card welcome" },
    el("h2", {}, "Send a first reading"),
    note(
      "Saltern is running, and there is nothing to set up. Paste one of these into a terminal, or point a device at it.",
    ),
    way("Over HTTP, as line protocol", `${curl} ${quote(`${daemonUrl()}/write`)}`),
    port && way("Over MQTT, as JSON or a bare value", `${publish} -t barn/loft -m '{"temp": 18.2, "door": "open"}'`),
    subscriptions.length === 0 &&
      way("From a broker that you already have: restart with", "saltern serve --subscribe mqtt://localhost"),
    el("p", { class: "waiting" }, span("pulse"), "Waiting for readings. They will appear here by themselves."),
  );
}

/** Shows the welcome until the first series arrives. @param {import("../location.js").Visit} visit @param {() => Node} build */
export function onceThereAreSensors({ feed, signal }, build) {
  const page = box("fill");
  let isBuilt = false;
  feed.watch(signal, (status) => {
    if (isBuilt) return;
    isBuilt = status.series > 0;
    if (isBuilt) replace(page, build());
    else refresh(page, welcome(status));
  });
  return page;
}
