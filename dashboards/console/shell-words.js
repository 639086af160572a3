// Commands to paste into a POSIX shell.

import { credential } from "./api.js";

const DEFAULT_URL = /^http:\/\/(127\.0\.0\.1|localhost):8086$/;

/** Where the daemon is, as this browser reaches it. */
export const daemonUrl = () => new URL(".", location.href).href.replace(/\/$/, "");

/**
 * One word, whatever it holds. A control character is spelled out, since a terminal would act on a pasted one.
 * @param {string} word
 */
export function quote(word) {
  if (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word)) return word;
  // fish reads a backslash inside single quotes as an escape, so it goes outside them too.
  const plain = word.replace(/['\\]/g, (mark) => `'\\${mark}'`);
  const octal = (/** @type {number} */ byte) => `\\${byte.toString(8).padStart(3, "0")}`;
  return `'${plain.replace(/\p{Cc}/gu, (mark) => `'$'${[...new TextEncoder().encode(mark)].map(octal).join("")}''`)}'`;
}

/** `saltern NAME` with the API's parameters as options. @param {string} name @param {Query} query */
export function saltern(name, query) {
  const url = DEFAULT_URL.test(daemonUrl()) ? undefined : daemonUrl();
  const options = Object.entries({ ...query, url }).flatMap(([option, values]) =>
    [values ?? []].flat().map((value) => `--${option}${`${value}`.startsWith("-") ? "=" : " "}${quote(`${value}`)}`),
  );
  return ["saltern", name, ...options].join(" ");
}

export const needsCredentials = () => credential.get() !== null;
