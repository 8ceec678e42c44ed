import { get, listJobs, post } from "../core/api.js";
import { div, element, link, patch, span } from "../core/dom.js";
import { capitalized, celsius, dateTime, duration, megahertz, plural, sentence, whole }
  from "../core/format.js";
import { keepFresh, listen } from "../core/live.js";
import { address, navigate } from "../core/router.js";
import { button, cancelButton, mayWrite } from "../parts/actions.js";
import { jobTable, noJobsYet } from "../parts/job_table.js";
import { jobLink, jobTitle, progressOf } from "../parts/job_text.js";
import { badge, card, figure, notice, pageHeader } from "../parts/widgets.js";
import { warningNotices } from "../parts/warnings.js";

/** No event tells of a new clock or temperature. */
const SENSOR_POLL_MS = 2000;
const RECENT_JOBS = 6;

const TYPE_NAMES = {
  gpu: "GPU",
  cpu: "OpenCL on the CPU",
  reference: "Plain C, on the CPU",
  runtime: "Another runtime",
};

/** @param {Device} device */
function statusBadge({ health, worker }) {
  if (health === "draining" || health === "drained") return badge("warn", capitalized(health));
  if (health !== "ok") return badge("bad", capitalized(health));
  return badge(worker.state === "idle" ? "good" : "active", capitalized(worker.state));
}

/** @param {Device} device */
function obstacles({ lease, drain, health, worker }) {
  return [
    lease && notice("plain", `Leased to ${lease.owner}`,
      `Until ${dateTime(lease.expires_at)}, unless it is renewed. Other jobs wait.`),
    drain && notice("warn", "Starts no new jobs", drain.reason || "No reason was given."),
    health === "stalled" &&
      notice("bad", "Results cannot be stored", "The state folder is full or cannot be written."),
    health === "unavailable" &&
      notice("bad", "Its worker cannot start", sentence(worker.error ?? "see the daemon's log")),
  ];
}

/** @type {(device: Device, job: Job | undefined) => Child} */
function activity({ running }, job) {
  if (!running) return div("activity muted", "No job is running.");
  return div("activity",
    div("caption",
      div("name line", job ? jobTitle(job) : jobLink(running.id)),
      running.cancelled ? span("muted", "Stopping…") : job && cancelButton("job", job, "small")),
    progressOf(running.progress));
}

/** @param {Device} device */
function peaksButton({ id, type }) {
  const measure = async () => navigate(`/jobs/${(await post(`v1/devices/${id}/peaks`)).id}`);
  return mayWrite() && ["gpu", "cpu"].includes(type) && div("",
    button("Measure peaks", measure,
      { class: "button small", "aria-label": `Measure peaks of ${id}` }));
}

/** @type {(device: Device, running: Job[]) => HTMLElement} */
function deviceCard(device, running) {
  const { id, queued, expected_wait_s: wait, clock_mhz: clock, temperature_c: heat } = device;
  const about = [TYPE_NAMES[device.type], device.default && "the default",
    device.worker.restarts > 0 && plural(device.worker.restarts, "restart")];
  const queue = address("/jobs", { device: id, state: "queued" });
  return card(id, statusBadge(device),
    div("device-name", div("name", device.name), div("muted", about.filter(Boolean).join(" · ")),
      device.type !== "reference" &&
        element("div", { class: "under", title: device.driver }, device.driver)),
    div("figures compact",
      figure("Queue", queued ? link(queue, whole(queued)) : "0",
        queued && wait ? `about ${duration(wait)}` : null),
      figure("Clock", megahertz(clock), clock === null && "no sensor"),
      figure("Temperature", celsius(heat), heat === null && "no sensor")),
    obstacles(device),
    peaksButton(device),
    activity(device, running.find((job) => job.id === device.running?.id)));
}

/** @param {Page} page */
export async function devicesView(page) {
  const { signal } = page;
  /** @type {DeviceList} */
  let list = { board: "", devices: [], warnings: [] };
  /** @type {Job[]} */
  let running = [];
  /** @type {Job[]} */
  let recent = [];

  const render = () => patch(page.root,
    pageHeader("Devices", `${plural(list.devices.length, "device")} on ${list.board}`),
    warningNotices(list.warnings),
    div("devices", list.devices.map((device) => deviceCard(device, running))),
    recent.length
      ? card("Latest jobs", link("#/jobs", "All jobs"), jobTable(recent))
      : noJobsYet());
  const refreshDevices = async () => {
    list = await get("v1/devices", {}, signal);
    render();
  };
  const refreshJobs = async () => {
    [{ jobs: running }, { jobs: recent }] = await Promise.all([
      get("v1/jobs", { state: "running" }, signal),
      listJobs({}, RECENT_JOBS, signal),
    ]);
    render();
  };
  listen("progress", ({ id, progress }) => {
    for (const device of list.devices) {
      if (device.running && device.running.id === id) device.running.progress = progress;
    }
    render();
  }, signal);
  const always = () => true;
  await Promise.all([
    keepFresh(page, refreshDevices, { device: always, job: always }, SENSOR_POLL_MS),
    keepFresh(page, refreshJobs, { device: always, job: always }),
  ]);
}
