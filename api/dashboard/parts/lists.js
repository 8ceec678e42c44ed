// What the lists of jobs and of suites share: pages, and choosing two rows to compare.
import { div, element, span } from "../core/dom.js";
import { address } from "../core/router.js";
import { button, linkButton } from "./actions.js";
import { unseen } from "./widgets.js";

export const PAGE_SIZE = 50;

/**
 * A cursor only leads to older rows, so the address keeps those of all pages before this one.
 * @type {(query: URLSearchParams) => string[]}
 */
const cursorsOf = (query) => query.get("page")?.split(".") ?? [];

/** @type {(query: URLSearchParams) => string | undefined} */
export const cursorOf = (query) => cursorsOf(query).pop();

/** @type {(path: string, query: URLSearchParams, next: string | null) => Child} */
export function pager(path, query, next) {
  const cursors = cursorsOf(query);
  /** @type {(text: string, target: string[] | false) => Child} */
  const step = (text, target) => (target
    ? linkButton(text, address(path, { ...Object.fromEntries(query), page: target.join(".") }))
    : element("button", { class: "button", disabled: true }, text));
  return (next !== null || cursors.length > 0) &&
    element("nav", { class: "pager", "aria-label": "Pages", "data-key": "pager" },
      span("muted", `Page ${cursors.length + 1}`),
      cursors.length > 1 && step("Newest", []),
      step("Newer", cursors.length > 0 && cursors.slice(0, -1)),
      step("Older", next !== null && [...cursors, next]));
}

/**
 * A third choice pushes out the first.
 * @template {Job | Suite} Row
 * @param {number[]} chosen
 * @param {(row: Row) => boolean} eligible
 * @param {() => void} onChange
 * @returns {import("./widgets.js").TableColumn<Row>}
 */
export const choiceColumn = (chosen, eligible, onChange) => ({
  title: unseen("Compare"),
  classes: "choice",
  cell: (row) => eligible(row) && element("input", {
    type: "checkbox",
    "aria-label": `Select #${row.id} to compare`,
    checked: chosen.includes(row.id),
    onchange: () => {
      const at = chosen.indexOf(row.id);
      if (at >= 0) chosen.splice(at, 1);
      else if (chosen.push(row.id) > 2) chosen.shift();
      onChange();
    },
  }),
});

/** @type {(kind: "job" | "suite", chosen: number[], onChange: () => void) => Child} */
export function choiceBar(kind, chosen, onChange) {
  const [a, b] = [...chosen].sort((one, other) => one - other);
  const clear = async () => {
    chosen.length = 0;
    onChange();
  };
  return chosen.length > 0 && element("div", { class: "choice-bar", "data-key": "choice" },
    span("", b ? `#${a} and #${b} selected` : `#${a} selected. Choose another ${kind}.`),
    div("actions", button("Clear", clear), b && linkButton("Compare them",
      address("/compare", { kind: kind === "suite" ? kind : null, a, b }), "primary")));
}
