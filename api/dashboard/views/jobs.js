import { ApiError, get, isUnreachable, listJobs, withQuery } from "../core/api.js";
import { append, div, element, link, patch } from "../core/dom.js";
import { capitalized, sentence } from "../core/format.js";
import { keepFresh, session } from "../core/live.js";
import { address } from "../core/router.js";
import { downloadLink } from "../parts/actions.js";
import { jobTable, noJobsYet } from "../parts/job_table.js";
import { STATE_TONES } from "../parts/job_text.js";
import { PAGE_SIZE, choiceBar, choiceColumn, cursorOf, pager } from "../parts/lists.js";
import { picker, recentChoices } from "../parts/picker.js";
import { emptyState, pageHeader } from "../parts/widgets.js";

const FILTERS = {
  state: "State",
  device: "Device",
  model: "Model",
  op: "Operator",
  tag: "Tag",
  since: "Since (UTC)",
  board: "Board",
  suite: "Suite",
  workload: "Workload",
};
/** These get a field only when a link has set them. */
const RARE_FILTERS = ["board", "suite", "workload"];

/** @type {Record<string, string>} */
const SUGGESTION_LISTS = { device: "devices", model: "models", op: "ops" };

/** Times are shown as "5 min ago". */
const AGE_REFRESH_MS = 60000;

/**
 * It outlives the view, so that the two jobs can be on different pages.
 * @type {number[]}
 */
const chosen = [];

/** @type {(query: URLSearchParams) => Record<string, string>} */
const filtersOf = (query) =>
  Object.fromEntries([...query].filter(([name, value]) => name in FILTERS && value));

/**
 * Fetched on first use, so that the list does not wait for them.
 * @type {(input: HTMLInputElement, listName: string) => HTMLElement}
 */
function suggestions(input, listName) {
  const list = element("datalist", { id: `known-${listName}` });
  input.setAttribute("list", list.id);
  input.addEventListener("focus", async () => {
    /** @type {JsonObject[]} */
    const known = (await get(`v1/${listName}`).catch(() => ({})))[listName] ?? [];
    patch(list, known.map((entry) => element("option", { value: entry.id ?? entry.name })));
  }, { once: true });
  return list;
}

/** @typedef {import("../parts/picker.js").Choices} Choices */

/** @type {(name: string, value: string, suites: Choices) => Child} */
function filterControl(name, value, suites) {
  const attributes = { id: `filter-${name}`, name };
  if (name === "suite") return picker(attributes, suites, value, "Any");
  if (name === "state") {
    return element("select", attributes, ["", ...Object.keys(STATE_TONES)].map((state) =>
      element("option", { value: state, selected: state === value }, capitalized(state || "any"))));
  }
  const type = name === "since" && /^(\d{4}-\d\d-\d\d)?$/.test(value) ? "date" : "search";
  const input = element("input",
    { ...attributes, type, value, placeholder: "Any", autocomplete: "off", autocapitalize: "off" });
  return [input, name in SUGGESTION_LISTS && suggestions(input, SUGGESTION_LISTS[name])];
}

/** @type {(query: URLSearchParams, suites: Choices, apply: (to: JsonObject) => void) => Node} */
function filterForm(query, suites, apply) {
  const shown = Object.entries(FILTERS).filter(([name]) =>
    query.has(name) || !RARE_FILTERS.includes(name) || (name === "board" && session.daemon.hub));
  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    apply(Object.fromEntries(new FormData(form)));
  };
  /** @param {Event & {target: HTMLInputElement}} event */
  const submitIfCleared = (event) => event.target.value || submit(event);
  const handlers = { onchange: submit, onsubmit: submit, oninput: submitIfCleared };
  const form = element("form", { class: "filters", role: "search", ...handlers },
    shown.map(([name, label]) => div("field", element("label", { for: `filter-${name}` }, label),
      filterControl(name, query.get(name) ?? "", suites))));
  return form;
}

/** @type {(query: URLSearchParams, list: JobList, render: () => void) => Child} */
function results(query, { jobs, next }, render) {
  if (!jobs.length) {
    return query.toString()
      ? emptyState("No job matches", "Names and tags must match in full.",
        link("#/jobs", "Show all jobs"))
      : noJobsYet();
  }
  return [
    div("card", jobTable(jobs, choiceColumn(chosen, (job) => job.state === "done", render))),
    pager("/jobs", query, next),
  ];
}

/** @param {Page} page */
export async function jobsView(page) {
  let { query } = page;
  const header = div("");
  const body = div("view");

  const refresh = async () => {
    const asked = query;
    const filters = filtersOf(asked);
    /** @type {JobList | ApiError} */
    const answer = await listJobs({ ...filters, cursor: cursorOf(asked) }, PAGE_SIZE, page.signal)
      .catch((error) => {
        if (!(error instanceof ApiError) || isUnreachable(error)) throw error;
        return error;
      });
    if (asked !== query) return;
    const csv = withQuery("v1/jobs", { ...filters, format: "csv" });
    patch(header, pageHeader("Jobs", "Newest first. Tick two to compare them.",
      downloadLink("Export CSV", csv, "jobs.csv", "button")));
    const render = () => patch(body,
      answer instanceof ApiError
        ? emptyState("That filter does not work", sentence(answer.message))
        : results(query, answer, render),
      choiceBar("job", chosen, render));
    render();
  };

  /**
   * The form stays as it is, and keeps the focus.
   * @param {JsonObject} filters
   */
  const apply = (filters) => {
    const target = address("/jobs", filters);
    if (target === location.hash) return;
    history.pushState(null, "", target);
    query = new URLSearchParams(target.split("?")[1]);
    refresh().catch((error) => page.signal.aborted || isUnreachable(error) || reportError(error));
  };

  const suites = query.has("suite") ? await recentChoices("suite", page.signal) : new Map();
  append(page.root, header, filterForm(query, suites, apply), body);
  await keepFresh(page, refresh, { job: () => true, device: () => true }, AGE_REFRESH_MS);
}
