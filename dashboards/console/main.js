// The frame around the pages: signing in, the header, and which page is shown.

import { ApiError, credential } from "./api.js";
import { box, el, refresh, replace, span } from "./dom.js";
import { explorePage } from "./explore/page.js";
import { health } from "./health.js";
import { ingestPage } from "./ingest/page.js";
import { current, link } from "./location.js";
import { sensorsPage } from "./sensors/page.js";
import { signInForm } from "./sign-in.js";
import { POLL_INTERVAL, StatusFeed } from "./status.js";
import { storagePage } from "./storage/page.js";
import { Task } from "./tasks.js";
import { followTheme, switchTheme } from "./theme.js";
import { button, card, iconButton, note, sentence } from "./widgets.js";

const PAGES = [
  { name: "sensors", title: "Sensors", build: sensorsPage },
  { name: "explore", title: "Explore", build: explorePage },
  { name: "ingest", title: "Ingest", build: ingestPage },
  { name: "storage", title: "Storage", build: storagePage },
];

/** @param {unknown} error */
const isRefusal = (error) => error instanceof ApiError && [401, 403].includes(error.status);

/** Shows the page that the URL names, whenever it changes. @param {StatusFeed} feed @param {AbortSignal} session */
function navigation(feed, session) {
  const [nav, main] = [el("nav", { "aria-label": "Pages" }), el("main")];
  /** Each tab leads back to the view that it was left with. @type {Map<string, string>} */
  const lastViews = new Map();
  let visit = new AbortController();
  const show = () => {
    visit.abort();
    visit = new AbortController();
    const { page: name, parameters } = current();
    const page = PAGES.find((page) => page.name === name);
    const tab = (/** @type {(typeof PAGES)[number]} */ it) =>
      el("a", { href: lastViews.get(it.name) ?? link(it.name), "aria-current": it === page && "page" }, it.title);
    lastViews.delete(name);
    refresh(nav, ...PAGES.map(tab));
    document.title = `${page?.title ?? "Not found"} · Saltern`;
    const content =
      page?.build({ parameters, feed, signal: visit.signal }) ?? card("Not found", note("There is no such page."));
    replace(main, el("h1", { class: "unseen" }, page?.title), content);
  };
  nav.addEventListener("click", () => lastViews.set(current().page, location.hash || link("sensors")));
  addEventListener("hashchange", show, { signal: session });
  session.addEventListener("abort", () => visit.abort());
  show();
  return { nav, main };
}

/** @param {StatusFeed} feed */
function enter(feed) {
  const session = new AbortController();
  const [summary, banners] = [span("health"), el("div", { class: "banners", role: "status" })];
  const leave = () => {
    session.abort();
    credential.clear();
    start();
  };
  const showHealth = (/** @type {unknown} */ error) => {
    if (isRefusal(error)) return leave();
    const shown = health(feed.current, error);
    refresh(summary, shown.summary);
    refresh(banners, ...shown.banners);
  };
  const { nav, main } = navigation(feed, session.signal);
  const logo = el("img", { src: "console/icon.svg", alt: "", width: 24, height: 24 });
  const brand = el(
    "a",
    { class: "brand", href: link("sensors"), title: `Saltern ${feed.current.version}` },
    logo,
    "Saltern",
  );
  const signOut =
    credential.get() !== null &&
    button("Sign out", leave, { class: "quiet", title: `Signed in as ${feed.current.user}` });
  const tools = box("tools", summary, iconButton("theme", "Switch theme", switchTheme, "square quiet"), signOut);
  replace(document.body, el("header", {}, brand, nav, tools), banners, main);
  showHealth(null);
  new Task(session.signal, showHealth).start((signal) => feed.poll(signal), {
    after: POLL_INTERVAL / 2,
    every: POLL_INTERVAL,
  });
}

function start() {
  StatusFeed.open().then(enter, (error) => {
    const isExpected = error.status === 401 && !credential.get();
    if (isRefusal(error)) return replace(document.body, signInForm(enter, isExpected ? "" : sentence(error)));
    replace(document.body, box("banners", box("banner bad", sentence(error))));
    setTimeout(start, POLL_INTERVAL);
  });
}

addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof Element && event.target.matches("input, textarea, select");
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey || !(search instanceof HTMLInputElement)) return;
  event.preventDefault();
  search.focus();
  search.select();
});
followTheme();
start();
