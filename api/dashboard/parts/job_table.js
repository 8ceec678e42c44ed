import { div, element, span } from "../core/dom.js";
import { UNKNOWN, plural, time } from "../core/format.js";
import { session } from "../core/live.js";
import { cancelButton, isOpen, linkButton, mayWrite } from "./actions.js";
import { curlLine } from "./curl.js";
import { jobDetails, jobTitle, stateBadge, tagLinks, uncertainty } from "./job_text.js";
import { ratesText } from "./token_rates.js";
import { codeBlock, emptyState, note, table, when } from "./widgets.js";

/** @param {Job} job */
function workloadCell(job) {
  const details = jobDetails(job);
  return [
    div("name line", jobTitle(job), tagLinks(job)),
    element("div", { class: "under", title: details }, details),
  ];
}

/** @param {Job} job */
function stateCell(job) {
  const warnings = job.result?.warnings ?? [];
  const reason = job.error?.detail ?? job.waiting_for;
  if (reason) {
    return [stateBadge(job.state), element("div", { class: "under short", title: reason },
      job.error?.title ?? reason)];
  }
  const title = warnings.map((warning) => warning.detail).join("\n");
  return [stateBadge(job.state), warnings.length > 0 &&
    element("div", { class: "under warn", title }, plural(warnings.length, "warning"))];
}

/** @param {Job} job */
function timeCell(job) {
  const wall = job.result?.timing?.wall_ms;
  if (isOpen(job)) return cancelButton("job", job, "small") || span("muted", UNKNOWN);
  if (!wall) return span("muted", UNKNOWN);
  if (job.result?.llm) {
    return [div("name", ratesText(job.result.llm)), div("under", "prefill / decode")];
  }
  return [div("name", time(wall.median)), div("under", uncertainty(wall))];
}

/**
 * @param {Job[]} jobs
 * @param {import("./widgets.js").TableColumn<Job> | false} firstColumn
 */
export const jobTable = (jobs, firstColumn = false) => table(jobs, [
  firstColumn,
  { title: "Job", cell: workloadCell, classes: "wide" },
  {
    title: "Device",
    cell: (job) => [job.device, job.board !== session.daemon.board && div("under", job.board)],
    classes: "optional",
  },
  { title: "State", cell: stateCell },
  { title: "Median", cell: timeCell, classes: "number last-on-phone" },
  { title: "Submitted", cell: (job) => when(job.created_at), classes: "number optional muted" },
], (job) => job.id);

export function noJobsYet() {
  if (session.daemon.hub) {
    return emptyState("No results yet", "They appear here as boards hand them in.");
  }
  return emptyState("No jobs yet",
    "Time a built-in network, one operator, or your own .tflite, .onnx or .gguf file.",
    mayWrite() && linkButton("Run your first job", "#/new", "primary"),
    note("Or from a shell:"),
    codeBlock(curlLine("jobs", '{"model":"mobilenet"}')));
}
