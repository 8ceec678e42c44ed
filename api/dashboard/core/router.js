// Views live after the "#", so that the daemon serves one page and every view has an address.
import { emptyState } from "../parts/widgets.js";
import { ApiError, isUnreachable, noAnswer, withQuery } from "./api.js";
import { div, link, patch } from "./dom.js";
import { sentence } from "./format.js";
import { listen, session } from "./live.js";

/** @type {(path: string, query?: JsonObject) => string} */
export const address = (path, query) => `#${withQuery(path, query)}`;

/** @type {(path: string, query?: JsonObject) => void} */
export function navigate(path, query = {}) {
  location.hash = address(path, query);
}

/** @type {(routes: Route[], path: string) => Route | undefined} */
function findRoute(routes, path) {
  if (path === "") return routes.find((route) => route.listed?.(session.daemon));
  return routes.find((route) => route.path === path.replace(/\/\d+$/, "/{id}"));
}

/** @type {(hash?: string) => string[]} */
const splitAddress = (hash = location.hash) =>
  /^#?([^?]*?)\/?(?:\?(.*))?$/.exec(hash)?.slice(1) ?? [];

/** @type {(path: string, search: string, signal: AbortSignal) => Page} */
const pageFor = (path, search, signal) => ({
  root: div("view"),
  id: Number(/\d+$/.exec(path)?.[0] ?? ""),
  query: new URLSearchParams(search),
  signal,
});

/**
 * The view at an address, as a report has it.
 * @type {(routes: Route[], hash: string, signal: AbortSignal) => Promise<HTMLElement>}
 */
export async function viewAt(routes, hash, signal) {
  const [path, search] = splitAddress(hash);
  const page = { ...pageFor(path, search, signal), forReport: true };
  const view = await findRoute(routes, path)?.load();
  await view?.(page);
  return page.root;
}

/**
 * Fetches the first view's files while the daemon is being asked. Opening it reports a failure.
 * @param {Route[]} routes
 */
export function preloadView(routes) {
  const [path] = splitAddress();
  if (path) findRoute(routes, path)?.load().catch(() => null);
}

/** @type {(error: unknown) => HTMLElement} */
function failure(error) {
  if (isUnreachable(error)) {
    return emptyState("No answer from the daemon", "This view loads as soon as it is back.");
  }
  if (!(error instanceof ApiError)) reportError(error);
  return emptyState(
    error instanceof ApiError && error.status === 404 ? "Not found" : "This view could not load",
    sentence(error instanceof Error ? error.message : String(error)),
    link("#/jobs", "Go to the jobs"),
  );
}

/**
 * The old view stays until the new one has its data, so that nothing flickers.
 * @param {Route[]} routes
 * @param {HTMLElement} outlet
 * @param {(route: Route | undefined) => void} onRoute
 */
export function startRouter(routes, outlet, onRoute) {
  let visit = new AbortController();
  let failed = false;
  /** A browser remembers a failed import until the page is loaded again. */
  let lacksModule = false;

  async function open() {
    visit.abort();
    visit = new AbortController();
    const { signal } = visit;
    const [path, search] = splitAddress();
    const route = findRoute(routes, path);
    const page = pageFor(path, search, signal);
    const title = route ? `${route.title} ${page.id || ""}`.trim() : "Not found";
    document.title = `${title} · ${session.daemon.board || "nnbenchd"}`;
    onRoute(route);
    outlet.setAttribute("aria-busy", "true");
    failed = false;
    try {
      if (!route) throw new ApiError({ status: 404, detail: `there is no view at ${path}` });
      const view = await route.load().catch((error) => {
        lacksModule = true;
        throw error instanceof TypeError ? noAnswer() : error;
      });
      if (signal.aborted) return;
      await view(page);
      if (signal.aborted) return;
    } catch (error) {
      if (signal.aborted) return;
      failed = true;
      visit.abort();
      patch(page.root, failure(error));
    }
    const first = !outlet.firstChild;
    outlet.replaceChildren(page.root);
    outlet.removeAttribute("aria-busy");
    if (first) return;
    outlet.focus({ preventScroll: true });
    scrollTo(0, 0);
  }

  addEventListener("hashchange", open);
  listen("connected", () => (lacksModule ? location.reload() : failed && open()));
  open();
}
