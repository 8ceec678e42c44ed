import { histogram } from "../../charts/histogram.js";
import { timelineCharts } from "../../charts/timeline.js";
import { get, post } from "../../core/api.js";
import { div, element, link, patch, span } from "../../core/dom.js";
import { plural, sentence } from "../../core/format.js";
import { keepFresh, listen } from "../../core/live.js";
import { address, navigate } from "../../core/router.js";
import { button, cancelButton, copyButton, isOpen, linkButton, mayWrite }
  from "../../parts/actions.js";
import { layerComparison } from "../../parts/comparison.js";
import { environmentCard } from "../../parts/environment.js";
import { jobDetails, jobName, progressOf, stateBadge, tagLinks } from "../../parts/job_text.js";
import { tokensCard } from "../../parts/token_rates.js";
import { warningNotices } from "../../parts/warnings.js";
import { card, codeBlock, columns, note, notice, pageHeader, when } from "../../parts/widgets.js";
import { reportButton } from "../../report/report_export.js";
import { accuracyCard } from "./accuracy.js";
import { candidatesCard } from "./candidates.js";
import { countersCard } from "./counters.js";
import { conditionsCard, outputCard, topCard } from "./details.js";
import { layersCard, rooflineCard } from "./layers.js";
import { memoryCard, profileSummary } from "./profile.js";
import { headlineFigures, timingCard } from "./timing.js";
import { versusSection } from "./versus.js";

/**
 * The lease that a job ran under has probably ended.
 * @type {(job: Job, changes?: JsonObject) => Promise<void>}
 */
async function runAgain({ request }, changes = {}) {
  const { id } = await post("v1/jobs", JSON.stringify({ ...request, lease: null, ...changes }));
  navigate(`/jobs/${id}`);
}

/** @param {Job} job */
function header(job) {
  const { id, workload, board, suite } = job;
  return pageHeader([span("id", `#${id}`), span("", jobName(job)), stateBadge(job.state)],
    [
      `${[jobDetails(job), job.device].filter(Boolean).join(" · ")} · `, when(job.created_at),
      suite && [" · ", link(`#/suites/${suite}`, `suite #${suite}`)],
      tagLinks(job),
    ],
    cancelButton("job", job),
    job.result && workload && linkButton("History", address("/history", { workload, board })),
    job.state === "done" && linkButton("Compare…", address("/compare", { a: id })),
    job.result && reportButton(`job-${id}`),
    mayWrite() && [
      linkButton("Edit a copy", address("/new", { from: id })),
      !isOpen(job) && button("Run again", () => runAgain(job), { class: "button primary" }),
    ]);
}

/** @param {Job} job */
function status({ state, error, progress, device, waiting_for: obstacle }) {
  if (state === "running") return card("Running", `on ${device}`, progressOf(progress));
  if (state === "queued") {
    return card("Queued", `for ${device}`,
      note(obstacle ? `It waits because ${obstacle}.` : "It starts when its turn comes."));
  }
  if (state === "cancelled") {
    return notice("plain", "This job was cancelled", sentence(error?.detail ?? "it has no result"));
  }
  return error && notice("bad", error.title, sentence(error.detail));
}

/** @type {(result: Result, samples: Samples) => Child} */
function sampleCharts({ conditions, timing }, samples) {
  const sides = samples.versus
    ? [{ name: "A", times: samples.wall_ms }, { name: "B", times: samples.versus.wall_ms }]
    : [{ name: "Wall time", times: samples.wall_ms }];
  return columns(
    card("Latency", plural(timing.runs, "run"), histogram(sides)),
    card("Over time", null, timelineCharts(samples, conditions?.throttled_at_ms ?? null)));
}

/** @type {(job: Job, result: Result, samples: Samples | null, ...parts: Child[]) => Child} */
const resultSections = (job, result, samples, summary, layers) => [
  versusSection(job, result),
  headlineFigures(job, result),
  warningNotices([...result.warnings, ...(result.versus?.result.warnings ?? []).map((warning) =>
    ({ ...warning, detail: `Side B: ${warning.detail}` }))]),
  tokensCard(result),
  accuracyCard("Accuracy", job.request, result),
  result.versus && accuracyCard("Accuracy of side B", result.versus.request, result.versus.result),
  summary && [summary, layers],
  candidatesCard("Your kernel", result.kernel),
  candidatesCard("Side B's kernel", result.versus?.result.kernel),
  samples?.wall_ms.length ? sampleCharts(result, samples) : null,
  result.versus?.layers?.length ? layerComparison(result.versus) : null,
  result.roofline
    ? columns(rooflineCard(job, result), div("stack", timingCard(result), outputCard(job, result)))
    : columns(div("stack", rooflineCard(job, result), outputCard(job, result)), timingCard(result)),
  topCard(result),
  countersCard(result),
  columns(div("stack", conditionsCard(result), !summary && memoryCard(result)),
    environmentCard(job)),
  !summary && layers,
];

/** @param {Job} job */
function requestCard({ request }) {
  // A list of numbers, such as a shape, stays on one line.
  const text = JSON.stringify(request, null, 2)
    .replace(/\[\n[-+.,\de\s]+\]/g, (list) => list.replace(/\s/g, "").replaceAll(",", ", "));
  return element("details", { class: "card", "data-key": "request" },
    element("summary", {}, "Request"),
    codeBlock(text),
    div("actions", copyButton("the request", text)));
}

/** @param {Page} page */
export async function jobView(page) {
  const { id, signal } = page;
  let render = () => {};
  /** @type {import("./profile.js").LayerChoices} */
  const choices = {
    grouping: "op",
    group: null,
    filter: "",
    order: "time",
    all: false,
    change(changes) {
      Object.assign(choices, changes);
      render();
    },
  };
  let ended = false;
  /** @type {(progress: Progress) => void} */
  let showProgress = () => {};

  const refresh = async () => {
    if (ended) return;
    /** @type {Job} */
    const job = await get(`v1/jobs/${id}`, {}, signal);
    const { result } = job;
    /** @type {Samples | null} */
    const samples = result && await get(`v1/jobs/${id}/samples`, {}, signal).catch((error) => {
      if (error.status !== 404) throw error;
      return null;
    });
    ended = !isOpen(job);
    const profile = () => runAgain(job, { profile: true });
    render = () => patch(page.root,
      header(job),
      status(job),
      result && resultSections(job, result, samples, profileSummary(result, choices),
        layersCard(job, result, choices, profile)),
      requestCard(job));
    showProgress = (progress) => {
      job.progress = progress;
      render();
    };
    render();
  };
  listen("progress", (news) => news.id === id && showProgress(news.progress), signal);
  // A lease or a drain changes what a queued job waits for.
  await keepFresh(page, refresh, { job: (job) => job.id === id, device: () => true });
}
