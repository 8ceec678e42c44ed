// The pieces that views are made of.
import { append, div, element, span } from "../core/dom.js";
import { ago, dateTime, percent } from "../core/format.js";
import { report } from "../core/saved.js";

/** @type {(title: Child, subtitle?: Child, ...actions: Child[]) => HTMLElement} */
export const pageHeader = (title, subtitle, ...actions) =>
  element("header", { class: "page-header", "data-key": "header" },
    div("", element("h1", {}, title), subtitle && div("subtitle", subtitle)),
    div("actions", actions));

/**
 * @param {string} title unique among its siblings
 * @param {Child} aside a note or a control, beside the title
 * @param {Child[]} content
 */
export const card = (title, aside, ...content) =>
  element("section", { class: "card", "aria-label": title, "data-key": title },
    element("header", {}, element("h2", {}, title), aside && div("aside", aside)), content);

/** @type {(...cards: Child[]) => HTMLElement} */
export const columns = (...cards) => div("columns", cards);

/** @type {(title: string, text: Child, ...more: Child[]) => HTMLElement} */
export const emptyState = (title, text, ...more) =>
  element("div", { class: "empty", "data-key": "empty" },
    element("h2", {}, title), element("p", {}, text), more);

/** @type {(...text: Child[]) => HTMLElement} */
export const note = (...text) => element("p", { class: "note" }, text);

/** @type {(tone: Tone, title: string, ...text: Child[]) => HTMLElement} */
export const notice = (tone, title, ...text) =>
  div(`notice ${tone}`, element("strong", {}, title), element("p", {}, text));

/** @type {(tone: Tone, text: string) => HTMLElement} */
export const badge = (tone, text) => span(`badge ${tone}`, text);

/** @type {(...text: Child[]) => HTMLElement} */
export const code = (...text) => element("code", {}, text);

/** @type {(text: string) => HTMLElement} */
export const codeBlock = (text) => element("pre", { tabindex: 0 }, text);

/** @type {(stamp: string) => HTMLElement} */
export const when = (stamp) =>
  element("time", { datetime: stamp, title: dateTime(stamp) }, (report ? dateTime : ago)(stamp));

/** @type {(label: string, value: Child, detail?: Child) => HTMLElement} */
export const figure = (label, value, detail) =>
  div("figure", div("label", label), div("value", value), div("detail", detail));

/**
 * Rows without a value are left out.
 * @param {[string, Child][]} rows
 */
export const facts = (rows) =>
  element("dl", { class: "facts" }, rows.filter(([, value]) => value).map(([name, value]) =>
    [element("dt", {}, name), element("dd", {}, value)]));

/** @type {(fraction: number, classes?: string) => HTMLElement} */
export const bar = (fraction, classes = "") =>
  element("span", { class: `bar ${classes}`, style: { width: `${100 * (fraction || 0)}%` } });

/**
 * @param {string} label
 * @param {number | null} fraction null if it is not known
 */
export function progressBar(label, fraction) {
  const known = fraction !== null;
  return element("div", {
    class: known ? "track" : "track endless",
    role: "progressbar",
    "aria-label": label,
    "aria-valuenow": known && Math.round(100 * fraction),
    title: known && percent(fraction),
  }, bar(fraction ?? 0.3));
}

/**
 * Classes: `number` aligns right, `wide` takes the spare room, `optional` is hidden on a phone.
 * @template Row
 * @typedef {{title: Child, cell: (row: Row) => Child, classes?: string}} TableColumn
 */

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(TableColumn<Row> | false)[]} allColumns
 * @param {(row: Row) => string | number} [keyOf] for rows that move while they are shown
 */
export function table(rows, allColumns, keyOf) {
  const shown = allColumns.flatMap((column) => column || []);
  const head = element("tr", {}, shown.map(({ title, classes }) =>
    element("th", { class: classes, scope: "col" }, title)));
  const body = element("tbody");
  for (const row of rows) {
    append(body, element("tr", { "data-key": keyOf?.(row) }, shown.map(({ cell, classes }) =>
      element("td", { class: classes }, cell(row)))));
  }
  return div("table", element("table", {}, element("thead", {}, head), body));
}

/**
 * Keeps a table with a row for each layer from making the page long.
 * @param {HTMLElement} longTable
 */
export function scrolling(longTable) {
  longTable.classList.add("scrolling");
  return longTable;
}

/** @type {(text: string) => HTMLElement} */
export const unseen = (text) => span("unseen", text);

/**
 * A row of buttons of which one is pressed.
 * @param {string} label
 * @param {Record<string, string>} choices their texts, by value
 * @param {string} current
 * @param {(value: string) => void} choose
 */
export const switcher = (label, choices, current, choose) =>
  element("div", { class: "switcher", role: "group", "aria-label": label },
    Object.entries(choices).map(([value, text]) => element("button", {
      type: "button",
      "aria-pressed": String(value === current),
      onclick: () => choose(value),
    }, text)));
