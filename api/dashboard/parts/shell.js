// What surrounds every view: navigation, the state of the connection, and settings.
import { hasToken, setToken } from "../core/api.js";
import { append, div, element, link, patch, span } from "../core/dom.js";
import { capitalized } from "../core/format.js";
import { listen, session } from "../core/live.js";
import { THEMES, chooseTheme, chosenTheme } from "../core/theme.js";
import { button, linkButton, mayWrite, toasts } from "./actions.js";
import { badge, switcher } from "./widgets.js";

const header = element("header", { class: "top" });
const banner = element("div", { class: "banner", role: "alert" });
const footer = element("footer");

/** @type {Route[]} */
let routes = [];
/** @type {Route | undefined} */
let current;

function renderHeader() {
  const { daemon, outage } = session;
  const links = routes.filter((route) => route.listed?.(daemon)).map(({ path, title }) =>
    element("a", { href: `#${path}`, "aria-current": current?.path.startsWith(path) && "page" },
      title));
  patch(header, div("inside",
    element("a", { class: "brand", href: "#/" }, "nnbenchd"),
    element("nav", { "aria-label": "Views" }, links),
    div("status", span("board", daemon.board),
      outage ? badge("bad", "Offline") : daemon.version && badge("good", "Live"),
      daemon.read_only && badge("plain", "Read-only")),
    mayWrite() && linkButton("New job", "#/new", "primary")));
}

function renderBanner() {
  const { outage } = session;
  document.body.classList.toggle("offline", outage !== null);
  patch(banner, outage && element("p", {},
    element("strong", {}, outage.reason
      ? `The daemon sends no updates: ${outage.reason}. `
      : "The daemon is unreachable. "),
    `What you see is from before ${outage.since.toLocaleTimeString()}. Trying again…`));
}

function renderFooter() {
  const themes = Object.fromEntries(THEMES.map((theme) => [theme, capitalized(theme)]));
  const forget = async () => {
    setToken(null);
    location.reload();
  };
  patch(footer,
    span("", `nnbenchd ${session.daemon.version}`),
    link("openapi.json", "API"),
    div("actions",
      hasToken() && button("Forget token", forget, { class: "button small" }),
      switcher("Theme", themes, chosenTheme(), chooseTheme)));
}

function render() {
  renderHeader();
  renderBanner();
  renderFooter();
}

/** @param {Route | undefined} route */
export function markRoute(route) {
  current = route;
  renderHeader();
}

/**
 * Returns the element that holds the view.
 * @param {Route[]} allRoutes
 */
export function buildShell(allRoutes) {
  routes = allRoutes;
  const main = element("main", { tabindex: -1 });
  const skip = button("Skip to content", async () => main.focus(), { class: "button skip" });
  append(document.body, skip, header, banner, main, footer, toasts);
  listen("connected", render);
  listen("disconnected", render);
  addEventListener("themechange", renderFooter);
  render();
  return main;
}
