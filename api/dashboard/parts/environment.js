// Where jobs ran.
import { dateTime } from "../core/format.js";
import { card, columns, facts } from "./widgets.js";

const MOST_ENVIRONMENTS = 8;
const MOST_IDS = 6;

/** @type {(...parts: (string | null)[]) => string} */
const list = (...parts) => parts.filter(Boolean).join(", ");

/** @type {(job: Job) => [string, Child][]} */
function environmentRows(job) {
  const environment = job.result?.environment ?? {};
  const { device, driver, board, cpu, architecture, kernel, version } = environment;
  return [
    ["Device", device],
    ["Driver", driver],
    ["Board", list(job.board, board, cpu)],
    ["System", list(kernel && `Linux ${kernel}`, architecture)],
    ["Worker's cores", environment.worker_cpus],
    ["nnbenchd", version],
  ];
}

/** @type {(job: Job, aside?: Child) => HTMLElement} */
export const environmentCard = (job, aside) => card("Environment", aside,
  facts([...environmentRows(job), ["Finished", dateTime(job.finished_at)]]));

/**
 * A card for each environment that the jobs ran in, with the date of its last job.
 * @param {Job[]} jobs those without a result are passed over
 */
export function environmentCards(jobs) {
  /** @type {Map<string, Job[]>} */
  const groups = new Map();
  const measured = jobs.filter((job) => job.result?.environment);
  for (const job of measured.sort((one, other) => one.id - other.id)) {
    const key = JSON.stringify(environmentRows(job));
    groups.set(key, groups.get(key) ?? []).get(key)?.push(job);
  }
  return columns([...groups.values()].slice(0, MOST_ENVIRONMENTS).map((group) => {
    const ids = [...new Set(group.map(({ id }) => `#${id}`))];
    const more = ids.length > MOST_IDS ? ` and ${ids.length - MOST_IDS} more` : "";
    return environmentCard(group[group.length - 1], `of ${list(...ids.slice(0, MOST_IDS))}${more}`);
  }));
}
