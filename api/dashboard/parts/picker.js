// Choosing a job or a suite from a list of the latest.
import { get, listJobs } from "../core/api.js";
import { element } from "../core/dom.js";
import { dateTime, plural, time } from "../core/format.js";
import { jobDetails, jobName } from "./job_text.js";

const MOST_CHOICES = 50;

/** @typedef {Map<string, string>} Choices their texts, by id */

/** @type {(kind: string, signal: AbortSignal) => Promise<Choices>} */
export async function recentChoices(kind, signal) {
  if (kind === "job") {
    const { jobs } = await listJobs({ state: "done" }, MOST_CHOICES, signal);
    return new Map(jobs.map((job) => [String(job.id),
      [jobName(job), jobDetails(job), job.device, time(job.result?.timing.wall_ms.median)]
        .join(" · ")]));
  }
  /** @type {{suites: Suite[]}} */
  const { suites } = await get("v1/suites", { limit: MOST_CHOICES }, signal);
  return new Map(suites.map(({ id, name, total, created_at: at }) =>
    [String(id), [name, plural(total, "job"), dateTime(at)].filter(Boolean).join(" · ")]));
}

/**
 * An id that came with the address is offered even if it is too old to be among the choices.
 * @param {JsonObject} attributes
 * @param {Choices} choices
 * @param {string} current an id, or "" for none
 * @param {string} blank the text for none
 */
export function picker(attributes, choices, current, blank) {
  const ids = current && !choices.has(current) ? [...choices.keys(), current] : [...choices.keys()];
  return element("select", attributes, element("option", { value: "" }, blank),
    ids.map((id) => element("option", { value: id, selected: id === current },
      `#${id} ${choices.get(id) ?? ""}`)));
}
