// Where the time goes: the layers, and how close the job comes to what the device can do.
import { rooflineChart } from "../../charts/roofline.js";
import { div, element, span } from "../../core/dom.js";
import { UNKNOWN, bytes, count, percent, plural, shape, threeDigits, time, whole }
  from "../../core/format.js";
import { button, downloadLink, mayWrite } from "../../parts/actions.js";
import { arithmeticUnit, isQuantized } from "../../parts/job_text.js";
import { layerLabels } from "../../parts/layer_names.js";
import { bar, card, facts, note, switcher, table } from "../../parts/widgets.js";
import { stepsOf, totalTime } from "./profile.js";

const FIRST_ROWS = 10;

/** @type {Record<string, string>} */
const BOUNDS = {
  memory: "memory bandwidth",
  compute: "arithmetic",
  launch: "the cost of launching kernels",
};

/** @type {(job: Job, result: Result) => HTMLElement} */
export function rooflineCard(job, { roofline, layers = [], work, environment, runtime }) {
  const workFacts = facts([
    ["Work", work.macs > 0 && `${count(work.macs)} multiply-accumulates`],
    ["Parameters", work.params > 0 && count(work.params)],
    ["Data moved", bytes(work.bytes)],
    ["Bandwidth", roofline &&
      `${threeDigits(roofline.gbs)} of ${threeDigits(roofline.peaks.bandwidth_gbs)} GB/s`],
  ]);
  if (runtime) return card("Work", null, workFacts, note("Another runtime has no roofline."));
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
/** @typedef {import("./profile.js").LayerChoices} LayerChoices */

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
    cell: ({ name, op, shape: dimensions, variant, storage, note: remark, fused_into: host }) =>
      label(name,
        [op, shape(dimensions), host ? `inside ${host}` : variant, imagesText(storage), remark]
          .filter(Boolean).join(" · ")),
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

/** @type {(steps: Layer[], choices: LayerChoices) => Layer[]} */
function matching(steps, { grouping, group, filter }) {
  const wanted = filter.trim().toLowerCase();
  return steps.filter((layer) => (group === null || layer[grouping] === group) &&
    [layer.name, layer.op, layer.variant].some((text) => text?.toLowerCase().includes(wanted)));
}

/** @type {(choices: LayerChoices) => HTMLElement} */
const filterControls = ({ filter, group, change }) => div("actions layer-controls",
  div("field", element("input", {
    type: "search",
    value: filter,
    placeholder: "Filter by name, operator or kernel",
    "aria-label": "Filter the layers",
    oninput: (/** @type {Json} */ event) => change({ filter: event.target.value }),
  })),
  group !== null && [span("muted", `Only ${group}`),
    button("Clear", async () => change({ group: null }), { class: "button small" })]);

/**
 * @param {Job} job
 * @param {Result} result
 * @param {LayerChoices} choices
 * @param {() => Promise<void>} takeProfile
 */
export function layersCard(job, result, choices, takeProfile) {
  const steps = stepsOf(result);
  if (!steps.length) return null;
  const { profile } = result;
  const { order, all, change } = choices;
  const names = nameColumn(steps);
  const found = matching(steps, choices);
  if (order === "time") found.sort((one, other) => (other.time_ms ?? 0) - (one.time_ms ?? 0));
  const shown = all ? found : found.slice(0, FIRST_ROWS);
  const aside = profile
    ? steps.length > 1 && switcher("Order", { time: "Slowest first", graph: "In order" }, order,
      (other) => change({ order: other }))
    : mayWrite() && button("Time each layer", takeProfile, { class: "button small" });
  return card("Layers", aside,
    steps.length > 1 && filterControls(choices),
    profile ? profileTable(shown, names, arithmeticUnit(job)) : table(shown, [
      names,
      { title: "MACs", cell: (layer) => count(layer.macs || null), classes: "number" },
    ]),
    shown.length < steps.length || all ? div("caption",
      note(`${whole(shown.length)} of ${plural(steps.length, "layer")}`,
        profile && `, with ${percent(totalTime(shown) / profile.total_ms)} of the time`, "."),
      found.length > FIRST_ROWS && button(all ? "Show fewer" : `Show all ${whole(found.length)}`,
        async () => change({ all: !all }), { class: "button small" })) : null,
    profile && note(`${time(profile.layers_ms)} in layers and ${time(profile.gaps_ms)} between `,
      "them, from runs of their own. ",
      downloadLink("Trace for Perfetto", `v1/jobs/${job.id}/trace`, `job-${job.id}-trace.json`)));
}
