// How the devices of a suite compare, for each workload that ran on several.
import { div } from "../core/dom.js";
import { plural, real, threeDigits, time } from "../core/format.js";
import { jobLink, jobName } from "./job_text.js";
import { ratesText } from "./token_rates.js";
import { badge, bar, card, table } from "./widgets.js";

/** @typedef {{job: Job, result: Result, ms: number}} Timed */

/** @type {(runtime: Runtime) => string} */
export const runtimeText = ({ name, version, threads, ran_on: ranOn }) =>
  `${name} ${version}, ${plural(threads, "thread")}, on ${Object.keys(ranOn).join(" and ")}`;

/**
 * Every device is checked against the same reference, so two that pass agree with each other.
 * @param {Result["verify"]} verify
 */
function agreement({ status, max_abs_error: error }) {
  if (status === "skipped") return badge("plain", "Not checked");
  return [
    status === "passed" ? badge("good", "Agrees") : badge("bad", "Differs"),
    Boolean(error) && div("under", `by ${real(error)}`),
  ];
}

/** @param {Job[]} jobs oldest first */
export function deviceRatiosCard(jobs) {
  /** @type {Map<string, Timed[]>} */
  const byWorkload = new Map();
  for (const job of jobs) {
    const { result } = job;
    if (!result) continue;
    const group = byWorkload.get(result.workload) ?? [];
    byWorkload.set(result.workload, group);
    group.push({ job, result, ms: result.timing.wall_ms.median });
  }
  const rows = [...byWorkload.values()]
    .filter((group) => group.some(({ job }) => job.device !== group[0].job.device))
    .flatMap((group) => {
      const longest = Math.max(...group.map(({ ms }) => ms));
      return group.map((row) => ({ ...row, ratio: row.ms / group[0].ms, share: row.ms / longest }));
    });
  /** @param {Timed} row */
  const device = ({ job, result }) => [
    div("name", jobLink(job.id), ` ${jobName(job)} on ${job.device}`),
    div("under", result.runtime ? runtimeText(result.runtime) : result.environment?.device),
  ];
  return rows.length > 0 && card("Devices", "against each workload's first job", table(rows, [
    { title: "Device", cell: device, classes: "wide" },
    { title: "Time", cell: ({ share }) => bar(share), classes: "bars optional" },
    { title: "Median", cell: ({ ms }) => time(ms), classes: "number" },
    rows.some(({ result }) => result.llm) && { title: "Prefill / decode", classes: "number",
      cell: ({ result }) => result.llm && ratesText(result.llm) },
    { title: "Ratio", cell: ({ ratio }) => threeDigits(ratio), classes: "number" },
    { title: "With the reference", cell: ({ result }) => agreement(result.verify) },
  ]));
}
