// Buttons that do something, and the message that says how it went.
import { hasToken, post, send } from "../core/api.js";
import { element } from "../core/dom.js";
import { sentence } from "../core/format.js";
import { session } from "../core/live.js";

const TOAST_MS = 6000;
const DOWNLOAD_START_MS = 60000;

export const toasts = element("div", { class: "toasts", role: "status" });

/** @param {string} text */
function toast(text) {
  const message = element("p", {}, text);
  toasts.replaceChildren(message);
  setTimeout(() => message.remove(), TOAST_MS);
}

/** @type {WeakSet<EventTarget>} */
const working = new WeakSet();

/**
 * A click handler that shows a failure, and ignores clicks while it works.
 * @type {(action: () => Promise<unknown>) => (event: Event) => Promise<void>}
 */
const handler = (action) => async (event) => {
  const target = event.currentTarget;
  event.preventDefault();
  if (!target || working.has(target)) return;
  working.add(target);
  await action().catch((error) => toast(sentence(error.message)));
  working.delete(target);
};

/** A hub has no devices to run jobs on. */
export const mayWrite = () => !session.daemon.read_only && !session.daemon.hub;

/** @type {(text: string, action: () => Promise<unknown>, attributes?: JsonObject) => Node} */
export const button = (text, action, attributes) =>
  element("button", { type: "button", class: "button", ...attributes, onclick: handler(action) },
    text);

/** @type {(text: string, href: string, classes?: string) => HTMLElement} */
export const linkButton = (text, href, classes = "") =>
  element("a", { class: `button ${classes}`, href }, text);

/** @type {(item: {state: State}) => boolean} */
export const isOpen = ({ state }) => state === "queued" || state === "running";

/** @type {(kind: "job" | "suite", item: Job | Suite, classes?: string) => Child} */
export const cancelButton = (kind, item, classes = "") =>
  mayWrite() && isOpen(item) && button("Cancel", () => post(`v1/${kind}s/${item.id}/cancel`),
    { class: `button ${classes}`, "aria-label": `Cancel ${kind} ${item.id}` });

/** @param {string} text */
async function copy(text) {
  // There is no navigator.clipboard over plain HTTP, which is how most boards are reached.
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text);
  } else {
    document.addEventListener("copy", (event) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    }, { once: true });
    if (!document.execCommand("copy")) throw new Error("the browser does not allow copying");
  }
  toast("Copied.");
}

/** @type {(what: string, text: string) => Node} */
export const copyButton = (what, text) =>
  button("Copy", () => copy(text), { class: "button small", "aria-label": `Copy ${what}` });

/** @type {(content: Blob, fileName: string) => void} */
export function saveFile(content, fileName) {
  const href = URL.createObjectURL(content);
  element("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_START_MS);
}

/**
 * A plain link streams to disk but sends no token, so with one the file goes through memory.
 * @param {string} text
 * @param {string} path
 * @param {string} fileName
 * @param {string} [classes]
 */
export function downloadLink(text, path, fileName, classes) {
  const save = async () => saveFile(await (await send(path)).blob(), fileName);
  const onclick = hasToken() && handler(save);
  return element("a", { href: path, download: fileName, class: classes, onclick }, text);
}
