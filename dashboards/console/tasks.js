// Work in the background. Each page has a signal that ends all of its work when the user leaves it.

/** @param {number} milliseconds @param {AbortSignal} signal */
function pause(milliseconds, signal) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      resolve(undefined);
    };
    const timer = setTimeout(end, milliseconds);
    signal.addEventListener("abort", end);
  });
}

/** @typedef {(signal: AbortSignal) => Promise<void>} Work */

/** One piece of work at a time: starting another cancels the one under way, so an old reply never overtakes a new. */
export class Task {
  #running = new AbortController();

  /** @param {AbortSignal} lifetime @param {(error: unknown) => void} report is given null after a success. */
  constructor(lifetime, report) {
    this.lifetime = lifetime;
    this.report = report;
    lifetime.addEventListener("abort", () => this.#running.abort());
  }

  /**
   * With `every`, the work is repeated that many milliseconds after it has ended, while the tab is in view.
   * @param {Work} work
   * @param {{ after?: number, every?: number }} timing
   */
  async start(work, { after = 0, every } = {}) {
    this.#running.abort();
    if (this.lifetime.aborted) return;
    const { signal } = (this.#running = new AbortController());
    if (after) await pause(after, signal);
    while (!signal.aborted) {
      const error = await work(signal).then(
        () => null,
        (failure) => failure,
      );
      if (!signal.aborted) this.report(error);
      if (!every) return;
      do await pause(every, signal);
      while (document.hidden && !signal.aborted);
    }
  }
}
