// What a job computed, and where and under which conditions it ran.
import { div, span } from "../../core/dom.js";
import { celsius, megahertz, real, shape, threeDigits } from "../../core/format.js";
import { copyButton, downloadLink } from "../../parts/actions.js";
import { runtimeText } from "../../parts/device_ratios.js";
import { bar, card, code, facts, note, table } from "../../parts/widgets.js";

const MOST_OUTPUTS = 16;

/** @type {(what: string, digest: string) => Child} */
const checksum = (what, digest) => div("checksum", code(digest), copyButton(what, digest));

/** @type {(job: Job, output: Output) => HTMLElement} */
function outputFacts({ id, request }, output) {
  const { name, stats, sha256, canonical_sha256: canonical } = output;
  const path = `v1/jobs/${id}/tensors/${encodeURIComponent(name)}?format=npy`;
  return facts([
    ["Tensor", span("name", name)],
    ["Shape", [`${shape(output.shape)}, ${output.dtype} `,
      request.keep && downloadLink("Download .npy", path, `job-${id}-${name}.npy`)]],
    ["Values", stats && `${real(stats.min)} to ${real(stats.max)}, mean ${real(stats.mean)}`],
    ["SHA-256", checksum(`the checksum of ${name}`, sha256)],
    ["In NHWC order", canonical !== sha256 && checksum(`the NHWC checksum of ${name}`, canonical)],
  ]);
}

/** @param {Result["verify"]} verify */
function verificationText({ status, max_abs_error: error, tolerance, layer, method }) {
  if (method === "guards") return "Verification failed: the kernel wrote outside its output.";
  if (status === "skipped") return "Not verified.";
  const outcome = `Verification ${status}${layer && status === "failed" ? ` in ${layer}` : ""}`;
  if (error === null) return `${outcome}: a value was not finite.`;
  return `${outcome}: the largest error is ${real(error)}, and ${real(tolerance)} is allowed.`;
}

/** @type {(job: Job, result: Result) => HTMLElement} */
export const outputCard = (job, { outputs, verify }) => card("Output", null,
  outputs.slice(0, MOST_OUTPUTS).map((output) => outputFacts(job, output)),
  note(verificationText(verify),
    outputs.length > MOST_OUTPUTS && ` The API has all ${outputs.length} outputs.`));

/** @param {Result} result */
export function topCard({ top }) {
  if (!top?.length) return null;
  const best = top[0].score;
  return card("Best classes", null, div("dense", table(top, [
    { title: "Class", cell: ({ label, index }) => label ?? `class ${index}`, classes: "wide" },
    { title: "Share", cell: ({ score }) => bar(Math.max(0, score / best)), classes: "bars" },
    { title: "Score", cell: ({ score }) => threeDigits(score), classes: "number" },
  ])));
}

/** @param {Result} result */
export function conditionsCard({ conditions, runtime }) {
  /** @type {(sensor: string, show: typeof celsius, remark?: string | null) => Child} */
  const range = (sensor, show, remark) => {
    const spread = conditions?.during?.[sensor];
    if (!spread) return null;
    const ends = new Set([show(spread.min), show(spread.max)]);
    return [[...ends].join(" to "), remark && span("muted", ` (${remark})`)];
  };
  const energy = conditions?.energy_per_run_mj;
  const aboveIdle = conditions?.energy_above_idle_mj;
  const idle = conditions?.idle_power_w;
  const rows = facts([
    ["Runtime", runtime && runtimeText(runtime)],
    ["Transfers", runtime && `${runtime.transfers_timed ? "Inside" : "Outside"} the time`],
    ["GPU clock", range("gpu_mhz", megahertz, conditions?.before?.gpu_governor)],
    ["CPU clock", range("cpu_mhz", megahertz, conditions?.before?.cpu_governor)],
    ["Memory clock", range("memory_mhz", megahertz, conditions?.before?.memory_governor)],
    ["Temperature", range("temperature_c", celsius)],
    ["Power", range("power_w", (watts) => `${threeDigits(watts)} W`, conditions?.power_sensor)],
    ["Energy", energy && `${threeDigits(energy)} mJ a run`],
    ["Above idle", typeof aboveIdle === "number" &&
      `${threeDigits(aboveIdle)} mJ a run, with ${threeDigits(idle)} W at idle`],
    ["Load average", range("load_average", threeDigits)],
  ]);
  return card("Conditions", "while measuring",
    rows.firstChild ? rows : note("No sensor was read."));
}
