// Works out what a suite swept from the differences between its jobs, since only they are stored.
import { jsonText } from "../core/format.js";
import { effectiveRequest, jobDetails, jobName } from "../parts/job_text.js";

/** The search for axes takes time with the square of this. */
const MOST_FIELDS = 40;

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
 * A network's layers have their shapes reordered to suit the layout, which is no second change.
 * @param {JsonObject} request
 */
function withNhwcInput(request) {
  if (request.layout !== "nchw" || request.input?.length !== 4) return request;
  return { ...request, input: [0, 2, 3, 1].map((from) => request.input[from]) };
}

/**
 * Fields that always change together, such as a kernel's height and width, make one axis.
 * @param {JsonObject[]} allRequests
 */
function varyingFields(allRequests) {
  const requests = allRequests.map((request) => flatten(request, "", new Map()));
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
 * A field is an axis if its every value meets every combination of the others.
 * @param {JsonObject[]} requests
 */
function splitFields(requests) {
  const fields = varyingFields(requests);
  const all = combinations(fields);
  const axes = fields.length > MOST_FIELDS ? [] : fields.filter((field) =>
    combinations([field]) * combinations(fields.filter((other) => other !== field)) === all);
  return { axes, rest: fields.filter((field) => !axes.includes(field)) };
}

/**
 * What varies besides the swept fields, as in a network's layers, becomes one more axis,
 * "workload". The axis with most values comes first.
 * @param {Job[]} jobs
 * @returns {SweepAxis[]}
 */
export function sweepAxes(jobs) {
  const requests = jobs.map((job) =>
    ({ ...effectiveRequest(job), device: job.device, tags: null }));
  const reordered = splitFields(requests.map(withNhwcInput));
  const asGiven = splitFields(requests);
  const { axes, rest } = reordered.axes.length > asGiven.axes.length ? reordered : asGiven;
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
