import { setToken } from "../core/api.js";
import { div, element } from "../core/dom.js";
import { code, note } from "./widgets.js";

/** @type {Promise<void> | null} */
let pending = null;

/** @type {(rejected: boolean, done: () => void) => void} */
function showDialog(rejected, done) {
  const input = element("input", {
    id: "token",
    type: "password",
    autocomplete: "current-password",
    required: true,
    // What a header can carry.
    pattern: "\\s*[!-~]+\\s*",
    title: "One word of printable ASCII",
    "aria-invalid": String(rejected),
    "aria-describedby": "token-error",
  });
  const lasting = element("input", { type: "checkbox", checked: true });
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    setToken(input.value.trim(), lasting.checked);
    dialog.remove();
    done();
  };
  const dialog = element("dialog", { "aria-label": "Token", onclose: () => dialog.showModal() },
    element("form", { onsubmit },
      element("h2", {}, "This daemon needs a token"),
      note("Paste one from the file that its ", code("token_file"), " setting names."),
      div("field", element("label", { for: "token" }, "Token"), input,
        element("p", { id: "token-error", class: "error" },
          rejected && "The daemon did not accept that token.")),
      element("label", { class: "check" }, lasting, "Remember it in this browser"),
      element("button", { class: "button primary" }, "Connect")));
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * All requests that lack a token wait for the same dialog.
 * @param {boolean} rejected whether one was sent
 */
export function askForToken(rejected) {
  pending ??= new Promise((resolve) => showDialog(rejected, () => {
    pending = null;
    resolve();
  }));
  return pending;
}
