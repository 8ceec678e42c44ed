// Works out what a suite swept from the differences between its jobs, since only they are stored.
import { jsonText } from "../core/format.js";
import { effectiveRequest, jobDetails, jobName } from "../parts/job_text.js";

/** @typedef {{name: string, values: string[]}} SweepAxis a value for each job */

/** @type {(value: Json, path: string, leaves: Map<string, string>) => Map<string, string>} */
function flatten(value, path, leaves) {
  if (value === null || typeof value !== "object") return leaves.set(path, jsonText(value));
  for (const [name, member] of Object.entries(value)) {
    flatten(member, path ? `${path}.${name}` : name, leaves);
  }
  return leaves;
}

/** @type {(axes: SweepAxis[]) => number} */
const combinations = (axes) => new Set(axes[0]?.values.map((_, job) =>
  JSON.stringify(axes.map(({ values }) => values[job]))) ?? [""]).size;

/**
 * Fields that always change together, such as a kernel's height and width, make one axis.
 * @param {Job[]} jobs
 */
function varyingFields(jobs) {
  const requests = jobs.map((job) =>
    flatten({ ...effectiveRequest(job), device: job.device, tags: null }, "", new Map()));
  /** @type {Map<string, SweepAxis>} */
  const byPattern = new Map();
  for (const name of new Set(requests.flatMap((leaves) => [...leaves.keys()]))) {
    const values = requests.map((leaves) => leaves.get(name) ?? "default");
    const order = new Map([...new Set(values)].map((value, index) => [value, index]));
    if (order.size === 1) continue;
    const pattern = values.map((value) => order.get(value)).join();
    const twin = byPattern.get(pattern);
    const list = name.replace(/\.\d+$/, "");
    if (!twin || name === "batch") byPattern.set(pattern, { name, values });
    else if (list.startsWith("params.") && twin.name.startsWith(`${list}.`)) twin.name = list;
  }
  return [...byPattern.values()];
}

/**
 * The fields whose every value meets every combination of the rest. What varies besides, as in a
 * network's layers, becomes one more axis, "workload". The axis with most values comes first.
 * @param {Job[]} jobs
 * @returns {SweepAxis[]}
 */
export function sweepAxes(jobs) {
  const fields = varyingFields(jobs);
  const all = combinations(fields);
  const axes = fields.filter((field) =>
    combinations([field]) * combinations(fields.filter((other) => other !== field)) === all);
  const rest = fields.filter((field) => !axes.includes(field));
  if (rest.length) {
    /** @type {Map<string, string>} */
    const names = new Map();
    const shared = jobs.map((job) => jobDetails(job).split(" · "))
      .reduce((common, parts) => common.filter((part) => parts.includes(part)));
    const values = jobs.map((job, index) => {
      const key = JSON.stringify(rest.map((field) => field.values[index]));
      const details = jobDetails(job).split(" · ").filter((part) => !shared.includes(part) &&
        !axes.some((axis) => part.split(" ").pop() === axis.values[index]));
      const name = names.get(key) ?? `${names.size + 1}. ${jobName(job)} ${details.join(" ")}`;
      names.set(key, name);
      return name;
    });
    axes.push({ name: "workload", values });
  }
  return axes.sort((one, other) => combinations([other]) - combinations([one]));
}
