import { histogram } from "../charts/histogram.js";
import { ApiError, get, isUnreachable, listJobs } from "../core/api.js";
import { append, div, element, link, span } from "../core/dom.js";
import { dateTime, plural, sentence, time } from "../core/format.js";
import { address, navigate } from "../core/router.js";
import { linkButton } from "../parts/actions.js";
import { changeList, layerComparison, outputChangeList, pairTable, phaseList, sideMark,
  verdictPanel } from "../parts/comparison.js";
import { jobDetails, jobLink, jobName, jobTitle, uncertainty } from "../parts/job_text.js";
import { picker, recentChoices } from "../parts/picker.js";
import { badge, card, columns, emptyState, note, notice, pageHeader, switcher }
  from "../parts/widgets.js";
import { reportButton } from "../report/report_export.js";

const SUGGESTED = 30;
const MOST_LISTED_PAIRS = 500;
/** The most that the daemon compares. */
const MOST_SUITE_JOBS = 5000;
/** These pass from the address to the daemon, and are the options of nnbench compare. */
const GATE_RULES = ["threshold", "strict", "ignore_outputs"];

/** @typedef {{kind: string, a: string, b: string, rules: JsonObject}} Choice */

/** @type {(choice: Choice, recent: import("../parts/picker.js").Choices) => HTMLElement} */
function choiceForm({ kind, a, b }, recent) {
  /** @type {(name: string, label: string, id: string) => HTMLElement} */
  const field = (name, label, id) => div("field", element("label", { for: name }, label),
    picker({ id: name, name }, recent, id, `Choose a ${kind}`));
  const onchange = () => {
    const ids = Object.fromEntries(new FormData(form));
    if (ids.a && ids.b) navigate("/compare", { kind, ...ids });
  };
  const form = element("form", { class: "filters chooser live-only", onchange },
    field("a", "Baseline (A)", a), field("b", "Candidate (B)", b),
    div("actions", a && b && linkButton("Swap", address("/compare", { kind, a: b, b: a }))));
  return form;
}

/** @type {(side: "a" | "b", job: Job) => HTMLElement} */
function jobSide(side, job) {
  const wall = job.result?.timing.wall_ms;
  return div("card contender", sideMark(side),
    div("", div("name line", jobTitle(job)),
      div("muted", `${jobDetails(job)} · ${job.device} on ${job.board}`)),
    div("figure", div("value", time(wall?.median)), div("detail", wall && uncertainty(wall))));
}

/** @type {(side: "a" | "b", suite: Suite) => HTMLElement} */
const suiteSide = (side, { id, name, total, created_at: at }) =>
  div("card contender", sideMark(side),
    div("", div("name line", link(`#/suites/${id}`, span("id", `#${id}`), " ", name ?? "Suite")),
      div("muted", `${plural(total, "job")}, submitted ${dateTime(at)}`)));

/** @param {Comparison} comparison */
const changeCard = ({ changes }) => card("What changed around them", null, changes?.length
  ? changeList(changes)
  : note("Nothing: the same device, driver, governors, tuning and files."));

/** @param {Comparison} comparison */
const budgetNotices = ({ over_budget: over = [] }) =>
  over.slice(0, SUGGESTED).map(({ ids, median_ms: ms, budget_ms: budget }) =>
    notice("bad", "Over budget", jobLink(ids[0]),
      ` takes ${time(ms)}, and its budget is ${time(budget)}.`));

/** @type {(choice: Choice, signal: AbortSignal) => Promise<Child>} */
async function twoJobs({ a, b, rules }, signal) {
  /** @type {Comparison} */
  const comparison = await get("v1/compare", { a, b, ...rules }, signal);
  const [jobA, jobB, samplesA, samplesB] = await Promise.all([a, b, `${a}/samples`, `${b}/samples`]
    .map((path) => get(`v1/jobs/${path}`, {}, signal).catch((error) => {
      // A hub may hold a result without its samples.
      if (error.status !== 404) throw error;
    })));
  const outputs = outputChangeList(comparison.output_differences);
  return [
    verdictPanel(comparison),
    columns(jobSide("a", jobA), jobSide("b", jobB)),
    budgetNotices(comparison),
    outputs && card("Outputs", null, outputs),
    changeCard(comparison),
    samplesA && samplesB && card("Latency", null, histogram([
      { name: "A", times: samplesA.wall_ms },
      { name: "B", times: samplesB.wall_ms },
    ])),
    layerComparison(comparison),
  ];
}

/** @type {(choice: Choice, signal: AbortSignal) => Promise<Child>} */
async function twoSuites({ a, b, rules }, signal) {
  /** @type {SuiteComparison} */
  const comparison = await get("v1/compare", { kind: "suite", a, b, ...rules }, signal);
  const { groups, unpaired } = comparison;
  const [{ jobs }, ...suites] = await Promise.all([listJobs({ suite: b }, MOST_SUITE_JOBS, signal),
    get(`v1/suites/${a}`, {}, signal), get(`v1/suites/${b}`, {}, signal)]);
  const byId = new Map(jobs.map((job) => [job.id, job]));
  /** @param {JobGroup} group */
  const describe = (group) => {
    const [firstA, firstB] = [group.a[0], group.b[0]];
    const job = byId.get(firstB);
    const isPooled = group.a.length + group.b.length > 2;
    return [
      div("name", link(address("/compare", { a: firstA, b: firstB }),
        span("id", `#${firstA} → #${firstB}`), " ", job && jobName(job)),
      group.regression && badge("bad", "Regression"),
      group.outputs_match === false && badge("warn", "Outputs differ"),
      group.outputs_match === null && badge("plain", "Outputs not compared")),
      div("under", [
        job && jobDetails(job),
        isPooled && `${group.a.length} and ${group.b.length} repeats`,
        group.paired_by !== "workload" && `paired by ${group.paired_by}`,
      ].filter(Boolean).join(" · ")),
      phaseList(group.phases),
      outputChangeList(group.output_differences),
    ];
  };
  /** @type {(group: JobGroup) => number} */
  const size = ({ ratio }) => Math.abs(Math.log(ratio ?? 1));
  const tooMany = groups.length > MOST_LISTED_PAIRS;
  if (tooMany) {
    groups.sort((one, other) => +other.regression - +one.regression || size(other) - size(one));
  }
  const left = [...unpaired.a, ...unpaired.b];
  return [
    verdictPanel(comparison),
    columns(suiteSide("a", suites[0]), suiteSide("b", suites[1])),
    budgetNotices(comparison),
    changeCard(comparison),
    card("Job by job", null,
      pairTable(groups.slice(0, MOST_LISTED_PAIRS), "Jobs", describe),
      note("Each job is judged by all of its repeats. The average is a geometric mean.",
        tooMany && ` The ${MOST_LISTED_PAIRS} that changed most are shown.`)),
    left.length > 0 && notice("plain", `${plural(left.length, "job")} without a finished partner`,
      left.slice(0, SUGGESTED).map((id) => [jobLink(id), " "]), left.length > SUGGESTED && "…"),
  ];
}

/** @type {(choice: Choice, signal: AbortSignal) => Promise<Child>} */
async function outcome(choice, signal) {
  const { kind, a, b } = choice;
  if (!a || !b) {
    return emptyState(`Choose two ${kind}s`,
      "The verdict allows for how much repeats of a job vary, so noise does not pass for a change.",
      link(`#/${kind}s`, `Tick them in the list of ${kind}s`));
  }
  return (kind === "job" ? twoJobs : twoSuites)(choice, signal).catch((error) => {
    if (!(error instanceof ApiError) || isUnreachable(error)) throw error;
    return emptyState("These cannot be compared", sentence(error.message));
  });
}

/** @param {Page} page */
export async function compareView({ root, query, signal, forReport }) {
  const kind = query.get("kind") === "suite" ? "suite" : "job";
  const rules = Object.fromEntries([...query].filter(([name]) => GATE_RULES.includes(name)));
  const choice = { kind, a: query.get("a") ?? "", b: query.get("b") ?? "", rules };
  const [recent, content] =
    await Promise.all([!forReport && recentChoices(kind, signal), outcome(choice, signal)]);
  // A report names the environments of the jobs that were fetched, and the view lists only B's.
  if (forReport && kind === "suite") await listJobs({ suite: choice.a }, MOST_SUITE_JOBS, signal);
  append(root,
    pageHeader("Compare", "Is the difference real?",
      switcher("What to compare", { job: "Jobs", suite: "Suites" }, kind,
        (other) => navigate("/compare", { kind: other })),
      choice.a && choice.b && reportButton(`${kind}s-${choice.a}-${choice.b}`)),
    recent && choiceForm(choice, recent),
    content);
}
