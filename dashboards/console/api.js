// Requests to the daemon. Paths are relative, so the console also works below a prefix behind a proxy.

const CREDENTIAL_KEY = "saltern.authorization";

export class ApiError extends Error {
  /** @param {number} status is 0 if there was no reply. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The `Authorization` header, which is kept until the tab is closed. */
export const credential = {
  get: () => sessionStorage.getItem(CREDENTIAL_KEY),
  /** @param {string} header */
  set: (header) => sessionStorage.setItem(CREDENTIAL_KEY, header),
  clear: () => sessionStorage.removeItem(CREDENTIAL_KEY),
};

/** @param {Query} query */
export function encode(query) {
  const pairs = Object.entries(query).flatMap(([name, values]) => [values ?? []].flat().map((it) => [name, `${it}`]));
  return new URLSearchParams(pairs).toString();
}

/**
 * A reply that was a success.
 * @param {"GET" | "POST"} method
 * @param {string} route
 * @param {Query} query
 * @param {AbortSignal} [signal]
 */
export async function request(method, route, query, signal) {
  const [authorization, form] = [credential.get(), encode(query)];
  const url = `api/v1/${route}${method === "GET" && form ? `?${form}` : ""}`;
  const body = method === "POST" ? new URLSearchParams(form) : null;
  const headers = new Headers(authorization ? { authorization } : {});
  const reply = await fetch(url, { method, body, headers, signal, cache: "no-store" }).catch(() => {
    signal?.throwIfAborted();
    throw new ApiError(0, "Saltern does not answer. Is it running?");
  });
  if (reply.ok) return reply;
  const failure = await reply.json().catch(() => ({}));
  throw new ApiError(reply.status, failure.error ?? `The reply was ${reply.status} ${reply.statusText}.`);
}

/** @param {string} _key @param {unknown} value @param {{ source?: string }} [context] */
function keepIntegersExact(_key, value, context) {
  const source = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && context?.source;
  return source && /^-?\d+$/.test(source) ? BigInt(source) : value;
}

/** @param {string} text */
const parse = (text) => JSON.parse(text, /[[,:]-?\d{16}/.test(text) ? keepIntegersExact : undefined);

/**
 * @template T
 * @param {string} route
 * @param {Query} query
 * @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
export async function get(route, query, signal) {
  return parse(await (await request("GET", route, query, signal)).text());
}

/**
 * Readings one by one, with their times in milliseconds.
 * @param {string} route
 * @param {Query} query
 * @param {AbortSignal} signal
 * @returns {Promise<Reading[]>}
 */
export async function readings(route, query, signal) {
  const reply = await request("GET", route, { ...query, epoch: "ms", format: "ndjson" }, signal);
  return (await reply.text()).split("\n").filter(Boolean).map(parse);
}
