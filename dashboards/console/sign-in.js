// The form for a token, or a name and password.

import { credential } from "./api.js";
import { el } from "./dom.js";
import { StatusFeed } from "./status.js";
import { labelled, note, sentence } from "./widgets.js";

/** @param {string} name @param {string} secret */
function authorization(name, secret) {
  const bytes = (/** @type {string} */ text) => String.fromCharCode(...new TextEncoder().encode(text));
  return name ? `Basic ${btoa(bytes(`${name}:${secret}`))}` : `Bearer ${bytes(secret.trim())}`;
}

/** @param {(feed: StatusFeed) => void} enter @param {string} reason */
export function signInForm(enter, reason) {
  const name = el("input", { name: "username", autocomplete: "username", autocapitalize: "none", autofocus: true });
  const secret = el("input", { name: "password", type: "password", autocomplete: "current-password", required: true });
  const problem = el("div", { class: "error", role: "alert" }, reason || null);
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    credential.set(authorization(name.value.trim(), secret.value));
    StatusFeed.open().then(enter, (error) => {
      credential.clear();
      problem.textContent = sentence(error);
      secret.select();
    });
  };
  return el(
    "form",
    { class: "card sign-in", onsubmit },
    el("img", { src: "console/icon.svg", alt: "", width: 40, height: 40 }),
    el("h1", {}, "Sign in to Saltern"),
    labelled("Name", name),
    labelled("Password or token", secret),
    note("A token needs no name."),
    problem,
    el("button", { class: "primary" }, "Sign in"),
  );
}
