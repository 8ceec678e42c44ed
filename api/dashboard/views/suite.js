import { sweepChart, tokenRate } from "../charts/sweep.js";
import { sweepAxes } from "../charts/sweep_axes.js";
import { get, listJobs, withQuery } from "../core/api.js";
import { div, link, patch, span } from "../core/dom.js";
import { dateTime, plural, whole } from "../core/format.js";
import { keepFresh } from "../core/live.js";
import { address } from "../core/router.js";
import { cancelButton, downloadLink, linkButton } from "../parts/actions.js";
import { deviceRatiosCard } from "../parts/device_ratios.js";
import { jobTable } from "../parts/job_table.js";
import { stateBadge } from "../parts/job_text.js";
import { suiteProgress } from "../parts/suite_progress.js";
import { LLM_PHASES } from "../parts/token_rates.js";
import { card, note, pageHeader, switcher } from "../parts/widgets.js";
import { reportButton } from "../report/report_export.js";

const MOST_CHARTED_JOBS = 2000;
const MOST_LISTED_JOBS = 100;

/** @param {Suite} suite */
function header(suite) {
  const { id } = suite;
  const csv = withQuery("v1/jobs", { suite: id, format: "csv" });
  return pageHeader(
    [span("id", `#${id}`), span("", suite.name ?? "Suite"), stateBadge(suite.state)],
    `${plural(suite.total, "job")}, submitted ${dateTime(suite.created_at)}`,
    cancelButton("suite", suite),
    linkButton("Compare…", address("/compare", { kind: "suite", a: id })),
    reportButton(`suite-${id}`),
    downloadLink("Export CSV", csv, `suite-${id}.csv`, "button"));
}

/**
 * @param {Job[]} jobs
 * @param {import("../charts/sweep_axes.js").SweepAxis[]} axes
 * @param {string | null} wanted the name of the horizontal axis
 * @param {(name: string) => void} choose
 */
function sweepCard(jobs, axes, wanted, choose) {
  const along = axes.find(({ name }) => name === wanted) ??
    axes[0] ?? { name: "repeat", values: jobs.map((_, index) => String(index + 1)) };
  const names = Object.fromEntries(axes.map(({ name }) => [name, name]));
  const others = axes.filter((axis) => axis !== along);
  const quantities = jobs.every((job) => job.request.llm) ? LLM_PHASES.map(tokenRate) : [undefined];
  return card("Sweep", axes.length > 1 && switcher("Horizontal axis", names, along.name, choose),
    jobs.some((job) => job.state === "done")
      ? quantities.map((quantity) => sweepChart(jobs, along, others, quantity))
      : note("The chart starts with the first job that is done."));
}

/** @param {Page} page */
export async function suiteView(page) {
  const { id, signal } = page;
  /** @type {Map<number, Job>} */
  const loaded = new Map();
  /** @type {ReturnType<typeof sweepAxes> | undefined} */
  let axes;
  /** @type {number | undefined} */
  let seq;
  let along = page.query.get("by");

  /** After the first time, it fetches only the jobs that have changed. */
  const loadJobs = async () => {
    const limit = seq === undefined ? MOST_CHARTED_JOBS : Infinity;
    const list = await listJobs({ suite: id, after_seq: seq }, limit, signal);
    const known = list.jobs.filter((job) => seq === undefined || loaded.has(job.id));
    for (const job of known) loaded.set(job.id, job);
    ({ seq } = list);
    return [...loaded.values()].reverse();
  };

  const refresh = async () => {
    /** @type {Suite} */
    const suite = await get(`v1/suites/${id}`, {}, signal);
    const jobs = await loadJobs();
    const swept = axes ??= sweepAxes(jobs);
    /** @param {string} name */
    const choose = (name) => {
      along = name;
      history.replaceState(null, "", address(`/suites/${id}`, { by: name }));
      render();
    };
    const render = () => patch(page.root,
      header(suite),
      div("card", suiteProgress(suite), suite.total > jobs.length &&
        note(`Only its last ${whole(jobs.length)} jobs are shown. The CSV has them all.`)),
      sweepCard(jobs, swept, along, choose),
      deviceRatiosCard(jobs),
      card("Jobs", !page.forReport &&
        link(address("/jobs", { suite: id }), `All ${whole(suite.total)} in the list`),
      jobTable(page.forReport ? jobs : jobs.slice(0, MOST_LISTED_JOBS))));
    render();
  };
  await keepFresh(page, refresh, { job: (job) => job.suite === id });
}
