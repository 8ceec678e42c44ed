// The event stream, and whether the daemon can be reached.
import { ApiError, get, isUnreachable, send } from "./api.js";

const RETRY_MS = 2000;
const CONNECT_TIMEOUT_MS = 10000;
/** The daemon sends a comment every 15 s. A board that loses power closes no socket. */
const SILENCE_MS = 25000;
/** Each refresh takes CPU from a board that may be measuring. */
const REFRESH_GAP_MS = 700;

const events = new EventTarget();

export const session = {
  /** @type {Daemon} */
  daemon: { version: "", board: "", hub: false, read_only: false },
  /**
   * Set while there is no event stream.
   * @type {{since: Date, reason: string | null} | null}
   */
  outage: null,
};

/** @type {(name: string, detail?: Json) => boolean} */
const emit = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

/**
 * Besides the daemon's events there are `connected`, after which anything may have changed, and
 * `disconnected`.
 * @param {string} name
 * @param {(data: Json) => void} listener
 * @param {AbortSignal} [signal]
 */
export function listen(name, listener, signal) {
  events.addEventListener(name, (event) => listener(/** @type {CustomEvent} */ (event).detail), {
    signal,
  });
}

/** @type {(milliseconds: number) => Promise<void>} */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @type {(response: Response, onSignOfLife: () => void) => Promise<void>} */
async function readEvents(response, onSignOfLife) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  while (reader) {
    const { value, done } = await reader.read();
    if (done) return;
    onSignOfLife();
    const blocks = (pending + value).split("\n\n");
    pending = blocks.pop() ?? "";
    for (const block of blocks) {
      const lines = block.split("\n");
      const [name, data] = ["event: ", "data: "].map((prefix) =>
        lines.find((line) => line.startsWith(prefix))?.slice(prefix.length));
      if (name && data) emit(name, JSON.parse(data));
    }
  }
}

/** @param {AbortController} connection */
async function follow(connection) {
  const { signal } = connection;
  let watchdog = 0;
  /** @param {number} milliseconds */
  const giveUpAfter = (milliseconds) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => connection.abort(), milliseconds);
  };
  try {
    // Only the first request is timed, since the second may wait for the user to find a token.
    giveUpAfter(CONNECT_TIMEOUT_MS);
    [, session.daemon] = await Promise.all([
      get("healthz", {}, signal).then(() => clearTimeout(watchdog)),
      get("v1/daemon", {}, signal),
    ]);
    const response = await send("v1/events", { signal, cache: "no-store" });
    giveUpAfter(SILENCE_MS);
    session.outage = null;
    emit("connected");
    await readEvents(response, () => giveUpAfter(SILENCE_MS));
  } finally {
    clearTimeout(watchdog);
  }
}

/** A browser allows six connections to a host, so a hidden tab gives its stream up. */
async function stayConnected() {
  let connection = new AbortController();
  let released = false;
  document.addEventListener("visibilitychange", () => {
    released ||= document.hidden;
    if (document.hidden) connection.abort();
  });
  for (;;) {
    while (document.hidden) {
      await new Promise((resolve) =>
        document.addEventListener("visibilitychange", resolve, { once: true }));
    }
    connection = new AbortController();
    released = false;
    const error = await follow(connection).catch((thrown) => thrown);
    if (released) continue;
    const reason = error instanceof ApiError && !isUnreachable(error) ? error.message : null;
    session.outage = { since: session.outage?.since ?? new Date(), reason };
    emit("disconnected");
    await sleep(RETRY_MS);
  }
}

/** Resolves once the first attempt to connect has ended, either way. */
export function startLive() {
  return new Promise((resolve) => {
    listen("connected", resolve);
    listen("disconnected", resolve);
    stayConnected();
  });
}

/**
 * Runs `refresh` now, and again after each event that `triggers` accepts, for as long as the view
 * is open. Runs never overlap, and a burst of events costs one.
 * @param {Page} page
 * @param {() => Promise<void>} refresh
 * @param {Record<string, (data: Json) => boolean>} triggers by event name
 * @param {number} [everyMs] also runs it this often
 */
export async function keepFresh(page, refresh, triggers, everyMs) {
  let stale = false;
  let busy = true;
  const catchUp = async () => {
    for (busy = true; stale && !page.signal.aborted; await sleep(REFRESH_GAP_MS)) {
      stale = false;
      // What is shown stays; the banner tells of an outage, and `connected` ends it.
      await refresh().catch((error) => {
        if (!(error instanceof ApiError) && !page.signal.aborted) reportError(error);
      });
    }
    busy = false;
  };
  const invalidate = () => {
    stale = true;
    if (!busy) catchUp();
  };
  listen("connected", invalidate, page.signal);
  for (const [name, accepts] of Object.entries(triggers)) {
    listen(name, (data) => accepts(data) && invalidate(), page.signal);
  }
  if (everyMs) {
    const timer = setInterval(() => document.hidden || session.outage || invalidate(), everyMs);
    page.signal.addEventListener("abort", () => clearInterval(timer));
  }
  await refresh();
  catchUp();
}
