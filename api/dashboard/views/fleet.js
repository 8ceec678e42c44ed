// A hub's boards against their workloads. The hub sorts whatever is marked to the first page.
import { get } from "../core/api.js";
import { append, div, element, link, patch, span } from "../core/dom.js";
import { change, plural, time, UNKNOWN, whole } from "../core/format.js";
import { keepFresh } from "../core/live.js";
import { address, navigate } from "../core/router.js";
import { linkButton } from "../parts/actions.js";
import { requestDetails } from "../parts/job_text.js";
import { badge, codeBlock, emptyState, note, pageHeader, table, when } from "../parts/widgets.js";

const BOARDS = 40;
const WORKLOADS = 20;
const AGE_REFRESH_MS = 60000;

const FILTERS = { board: "Board or hardware", workload: "Operator or model", tag: "Tag or run" };

/** @type {Record<FleetMark, [Tone, string]>} */
const MARKS = {
  checksum_differs: ["bad", "Checksum differs"],
  wrong_output: ["bad", "Wrong output"],
  failed: ["bad", "Failed"],
  slower: ["warn", "Slower"],
};

/** @type {(board: FleetBoard) => Child} */
const boardCell = ({ board, device, hardware, finished_at: latest, marks, counts }) => [
  div("name", link(address("/jobs", { board, device }), board), " ", span("muted", device)),
  element("div", { class: "under", title: hardware }, when(latest), hardware && ` · ${hardware}`),
  marks.length > 0 && div("marks", marks.map((mark) =>
    badge(MARKS[mark][0], `${MARKS[mark][1]} in ${whole(counts[mark])}`))),
];

/** @type {(row: FleetWorkload) => Child} */
function workloadTitle({ workload, request }) {
  const name = String(request.model ?? request.op ?? "graph");
  const details = requestDetails(request);
  return [
    div("name", link(address("/jobs", { workload }), name)),
    element("div", { class: "under", title: details }, details),
  ];
}

/** @type {(cell: FleetCell | null) => Child} */
function resultCell(cell) {
  if (!cell) return span("muted", UNKNOWN);
  const { job, median_ms: median, ratio, twins, checksum, marks } = cell;
  const title = [
    ratio !== null && `${change(ratio)} against the median of ${plural(twins, "twin")}`,
    checksum && `Checksum ${checksum.slice(0, 12)}`,
  ].filter(Boolean).join("\n");
  const tone = marks.length ? MARKS[marks[0]][0] : "";
  return element("a", { class: `result ${tone}`, href: `#/jobs/${job}`, title },
    median !== null && time(median),
    marks.map((mark) => div("mark", mark === "slower" ? change(ratio) : MARKS[mark][1])));
}

/** @type {(fleet: Fleet) => HTMLElement} */
const fleetTable = ({ boards, workloads }) => table([...boards.keys()], [
  { title: "Board", cell: (index) => boardCell(boards[index]) },
  ...workloads.map((row) => ({
    title: workloadTitle(row),
    cell: (/** @type {number} */ index) => resultCell(row.cells[index]),
    classes: "number",
  })),
], (index) => `${boards[index].board} ${boards[index].device}`);

/** @type {(query: URLSearchParams, noun: string, size: number, total: number) => Child} */
function offsetPager(query, noun, size, total) {
  const name = `${noun.toLowerCase()}_offset`;
  const offset = Number(query.get(name));
  /** @type {(text: string, target: number | false) => Child} */
  const step = (text, target) => (target === false
    ? element("button", { class: "button", disabled: true }, text)
    : linkButton(text,
      address("/fleet", { ...Object.fromEntries(query), [name]: target || null })));
  const last = Math.min(offset + size, total);
  return (total > size || offset > 0) &&
    element("nav", { class: "pager", "aria-label": `${noun}s`, "data-key": name },
      span("muted",
        `${noun}s ${whole(Math.min(offset + 1, last))} to ${whole(last)} of ${whole(total)}`),
      step("Previous", offset > 0 && Math.max(offset - size, 0)),
      step("Next", last < total && last));
}

/** @type {(query: URLSearchParams) => HTMLElement} */
function filterForm(query) {
  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    navigate("/fleet", Object.fromEntries(new FormData(form)));
  };
  const handlers = { onchange: submit, onsubmit: submit };
  const form = element("form", { class: "filters", role: "search", ...handlers },
    Object.entries(FILTERS).map(([name, label]) => div("field",
      element("label", { for: `filter-${name}` }, label),
      element("input", {
        id: `filter-${name}`, name, type: "search", value: query.get(name), placeholder: "Any",
      }))));
  return form;
}

/** @type {(query: URLSearchParams, fleet: Fleet) => Child} */
function results(query, fleet) {
  if (!fleet.boards.length) {
    return query.toString()
      ? emptyState("No board matches", "A tag must match in full.",
        link("#/fleet", "Show all boards"))
      : emptyState("No results yet", "Boards hand their results in to this hub. On a board:",
        codeBlock(`nnbench farm push --hub ${new URL(".", location.href).href}`));
  }
  return [
    div("card fleet", fleetTable(fleet)),
    offsetPager(query, "Board", BOARDS, fleet.total_boards),
    offsetPager(query, "Workload", WORKLOADS, fleet.total_workloads),
    note("Each cell is a board's latest result. A time is held against those of the same " +
      "hardware, and an 8-bit checksum against the whole fleet's."),
  ];
}

/** @param {Page} page */
export async function fleetView(page) {
  const header = div("");
  const body = div("view");
  const names = [...Object.keys(FILTERS), "board_offset", "workload_offset"];
  const asked = Object.fromEntries([...page.query].filter(([name]) => names.includes(name)));
  const refresh = async () => {
    /** @type {Fleet} */
    const fleet =
      await get("v1/hub/fleet", { ...asked, boards: BOARDS, workloads: WORKLOADS }, page.signal);
    patch(header, pageHeader("Fleet", `${plural(fleet.total_boards, "board")}, ` +
      `${whole(fleet.marked_boards)} marked · ${plural(fleet.total_workloads, "workload")}`));
    patch(body, results(page.query, fleet));
  };
  append(page.root, header, filterForm(page.query), body);
  await keepFresh(page, refresh, { job: () => true }, AGE_REFRESH_MS);
}
