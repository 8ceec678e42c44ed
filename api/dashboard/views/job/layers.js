// Where the time goes: the layers, and how close the job comes to what the device can do.
import { rooflineChart } from "../../charts/roofline.js";
import { div } from "../../core/dom.js";
import { UNKNOWN, bytes, count, percent, shape, threeDigits, time } from "../../core/format.js";
import { button, downloadLink, mayWrite } from "../../parts/actions.js";
import { arithmeticUnit, isQuantized } from "../../parts/job_text.js";
import { layerLabels } from "../../parts/layer_names.js";
import { bar, card, facts, note, switcher, table } from "../../parts/widgets.js";

/** @type {Record<string, string>} */
const BOUNDS = {
  memory: "memory bandwidth",
  compute: "arithmetic",
  launch: "the cost of launching kernels",
};

/** @type {(job: Job, result: Result) => HTMLElement} */
export function rooflineCard(job, { roofline, layers = [], work, environment }) {
  const workFacts = facts([
    ["Work", work.macs > 0 && `${count(work.macs)} multiply-accumulates`],
    ["Parameters", work.params > 0 && count(work.params)],
    ["Data moved", bytes(work.bytes)],
    ["Bandwidth", roofline &&
      `${threeDigits(roofline.gbs)} of ${threeDigits(roofline.peaks.bandwidth_gbs)} GB/s`],
  ]);
  if (!roofline) {
    return card("Work", null, workFacts, note(environment?.device_type === "reference"
      ? "The C reference has no roofline. Run the job on an OpenCL device to get one."
      : "The device's peaks are measured with its first profiled job."));
  }
  const { bound, efficiency, peaks, ideal_ms: ideal } = roofline;
  return card("Roofline", bound && `${percent(efficiency)} of the device's best`,
    rooflineChart(roofline, layers, isQuantized(job) ? peaks.int8_gops : peaks.f32_gflops,
      arithmeticUnit(job)),
    bound && note(`Mostly bound by ${BOUNDS[bound]}. At the device's peaks a run would take `,
      `${time(ideal)}.`),
    workFacts);
}

/** @typedef {import("../../parts/widgets.js").TableColumn<Layer>} LayerColumn */

/** @type {(storage?: Record<string, string>) => string} */
function imagesText(storage = {}) {
  const operands = Object.keys(storage).filter((operand) => storage[operand] === "image");
  return operands.length ? `images: ${operands.join(", ")}` : "";
}

/** @type {(steps: Layer[]) => LayerColumn} */
function nameColumn(steps) {
  const label = layerLabels(steps);
  return {
    title: "Layer",
    cell: ({ name, op, shape: dimensions, variant, storage, note: remark }) =>
      label(name,
        [op, shape(dimensions), variant, imagesText(storage), remark].filter(Boolean).join(" · ")),
    classes: "wide",
  };
}

/** @type {(steps: Layer[], names: LayerColumn, unit: string) => HTMLElement} */
function profileTable(steps, names, unit) {
  const longest = Math.max(...steps.map((layer) => layer.time_ms ?? 0));
  /** @type {(layer: Layer) => Child} */
  const boundCell = ({ bound, efficiency }) =>
    (bound ? [percent(efficiency), div("under", bound)] : UNKNOWN);
  return table(steps, [
    names,
    { title: "Share", cell: (layer) => bar((layer.time_ms ?? 0) / longest), classes: "bars" },
    {
      title: "Time",
      cell: (layer) => [div("name", time(layer.time_ms)), div("under", percent(layer.share))],
      classes: "number",
    },
    { title: unit, cell: (layer) => threeDigits(layer.gflops || null), classes: "number optional" },
    { title: "GB/s", cell: (layer) => threeDigits(layer.gbs), classes: "number optional" },
    steps.some((layer) => layer.bound) &&
      { title: "Of peak", cell: boundCell, classes: "number optional" },
  ]);
}

/**
 * @param {Job} job
 * @param {Result} result
 * @param {{order: string, reorder: (order: string) => void, profile: () => Promise<void>}} controls
 */
export function layersCard(job, { layers = [], profile }, controls) {
  const steps = layers.filter(({ op }) => op !== "input" && op !== "output");
  if (!steps.length) return null;
  const names = nameColumn(steps);
  if (!profile) {
    return card("Layers",
      mayWrite() && button("Time each layer", controls.profile, { class: "button small" }),
      table(steps, [
        names,
        { title: "MACs", cell: (layer) => count(layer.macs || null), classes: "number" },
      ]));
  }
  const { order, reorder } = controls;
  if (order === "time") steps.sort((one, other) => (other.time_ms ?? 0) - (one.time_ms ?? 0));
  return card("Layers",
    steps.length > 1 &&
      switcher("Order", { graph: "In order", time: "Slowest first" }, order, reorder),
    profileTable(steps, names, arithmeticUnit(job)),
    note(`${time(profile.layers_ms)} in layers and ${time(profile.gaps_ms)} between them, from `,
      "runs of their own. ",
      downloadLink("Trace for Perfetto", `v1/jobs/${job.id}/trace`, `job-${job.id}-trace.json`)));
}
