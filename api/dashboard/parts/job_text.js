// How a job is named and summed up, the same in every view.
import { div, element, link, span } from "../core/dom.js";
import { capitalized, jsonText, percent, plural, shape, whole } from "../core/format.js";
import { address } from "../core/router.js";
import { badge, progressBar } from "./widgets.js";

/** @type {Record<State, Tone>} */
export const STATE_TONES = {
  queued: "plain",
  running: "active",
  done: "good",
  failed: "bad",
  cancelled: "plain",
};

/** @type {Record<string, string>} */
const PHASES = {
  build: "Building the graph",
  compile: "Compiling kernels",
  tune: "Tuning",
  peaks: "Measuring the device's peaks",
  verify: "Verifying",
  cool: "Waiting for the board to cool",
  warmup: "Warming up",
  measure: "Measuring",
  profile: "Profiling layers",
};

/**
 * Values so common that a summary leaves them out.
 * @type {Record<string, Json[]>}
 */
const UNREMARKABLE = {
  layout: ["nhwc"],
  batch: [1],
  depth: [0],
  tune: ["quick"],
  conv_method: ["auto"],
  storage: ["auto"],
  stride: ["1", "1×1"],
  dilation: ["1", "1×1"],
  pad: ["0", "0×0×0×0"],
  groups: [1],
  multiplier: [1],
  resolution: [224],
  bias: [true],
  activation: ["none"],
  ceil: [false],
  count_pad: [false],
};

/** @type {(job: Job) => JsonObject} */
export const effectiveRequest = (job) => job.native ?? job.request;

/** @type {(job: Job) => boolean} */
export const isQuantized = (job) => String(effectiveRequest(job).dtype).startsWith("qasymm8");

/** @type {(job: Job) => string} */
export const arithmeticUnit = (job) => (isQuantized(job) ? "GOP/s" : "GFLOP/s");

/** @type {(job: Job) => string} */
export const jobName = ({ request }) =>
  request.model ?? request.op ?? request.ck?.program ??
  `graph of ${plural(request.graph?.layers?.length ?? 0, "layer")}`;

/** @type {(name: string, value: Json) => string[]} */
function setting(name, value) {
  const text = Array.isArray(value) ? shape(value) : jsonText(value);
  const usual = UNREMARKABLE[name] ?? [];
  if ((value ?? null) === null || usual.includes(value) || usual.includes(text)) return [];
  return [name === "pad" ? `pad ${text.replaceAll("×", ",")}` : `${name} ${text}`];
}

/** @type {(llm: JsonObject) => string[]} */
const tokenCounts = ({ prompt, generate, depth }) => [
  `prompt ${Array.isArray(prompt) ? plural(prompt.length, "id") : prompt}`,
  ...setting("generate", generate),
  ...setting("depth", depth),
];

/**
 * A language model's weights keep their own types, which "f32" would belie.
 * @type {(request: JsonObject) => string}
 */
export const requestDetails = (request) => [
  !(request.llm && request.dtype === "f32") && request.dtype,
  ...request.llm ? tokenCounts(request.llm) : [],
  request.layout === "nchw" && "nchw",
  request.input && shape(request.input),
  ...new Set(Object.values(request.inputs ?? {}).map(shape)),
  ...setting("batch", request.batch),
  ...Object.entries(request.params ?? {}).flatMap(([name, value]) => setting(name, value)),
  ...setting("conv_method", request.conv_method),
  ...setting("storage", request.storage),
  ...setting("variant", request.variant),
  ...setting("tune", request.tune),
  request.kernel && `with ${request.kernel.file ?? "its own kernel"}`,
  request.versus && "A/B",
].filter(Boolean).join(" · ");

/** @type {(job: Job) => string} */
export const jobDetails = (job) => requestDetails(effectiveRequest(job));

/** @type {(id: number) => HTMLElement} */
export const jobLink = (id) => link(`#/jobs/${id}`, `#${id}`);

/** @type {(job: Job) => HTMLElement} */
export const jobTitle = (job) => element("a", { href: `#/jobs/${job.id}`, title: jobName(job) },
  span("id", `#${job.id}`), " ", jobName(job));

/** @type {(state: State) => HTMLElement} */
export const stateBadge = (state) => badge(STATE_TONES[state], capitalized(state));

/** @type {(job: Job) => Child} */
export const tagLinks = (job) => (job.request.tags ?? []).map((/** @type {string} */ tag) =>
  element("a", { class: "tag", href: address("/jobs", { tag }) }, tag));

/** @type {(statistics: {median: number, ci95: Interval | null}) => string} */
export const uncertainty = ({ median, ci95 }) =>
  (ci95 && ci95[1] > ci95[0] ? `±${percent((ci95[1] - ci95[0]) / 2 / median)}` : "");

/** @param {Progress | null} progress */
export function progressOf(progress) {
  const { phase = "starting", done = 0, total = 0 } = progress ?? {};
  const label = PHASES[phase] ?? capitalized(phase);
  const fraction = total > 1 ? Math.min(1, done / total) : null;
  return div("progress",
    div("caption", span("", label),
      span("muted", fraction !== null && `${whole(100 * fraction)}%`)),
    progressBar(label, fraction));
}
