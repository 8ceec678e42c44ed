// What the job's type loses against f32 on the user's samples, and in which layer.
import { div, element } from "../../core/dom.js";
import { UNKNOWN, plural, real } from "../../core/format.js";
import { layerLabels } from "../../parts/layer_names.js";
import { bar, card, figure, note, notice, table } from "../../parts/widgets.js";

const LAYERS_SHOWN = 5;

/** @type {(fraction: number | null | undefined) => string} */
const share = (fraction) =>
  (typeof fraction === "number" ? `${Number((100 * fraction).toFixed(2))}%` : UNKNOWN);

/** @type {(deviation: Deviation) => string} */
function snrText({ snr_db: snr, max_abs_error: error }) {
  if (snr === null) return "not finite";
  return error === 0 ? "exact" : `${snr.toFixed(1)}\u00a0dB`;
}

/** @type {(layer: LayerDeviation) => string} */
const lossText = ({ snr_db: snr, loss_db: loss }) =>
  (snr === null && loss > 0 ? "all" : `${loss.toFixed(1)}\u00a0dB`);

/** @type {(request: JsonObject, accuracy: Accuracy) => HTMLElement} */
function figures(request, accuracy) {
  const { top1_agreement: agreement, top1_accuracy: right, outputs } = accuracy;
  const [noisiest] = [...outputs].sort((one, other) =>
    (one.snr_db ?? -Number.MAX_VALUE) - (other.snr_db ?? -Number.MAX_VALUE));
  return div("figures",
    agreement !== null && figure("Top-1 agreement", share(agreement), "the same class as in f32"),
    right !== undefined && figure(`Top-1 accuracy in ${request.dtype}`, share(right),
      `${share(accuracy.top1_accuracy_f32)} in f32`),
    figure("Signal to noise", snrText(noisiest),
      outputs.length > 1 ? "of the noisiest output" : "of the output"),
    figure("Largest error", real(noisiest.max_abs_error),
      `cosine ${noisiest.cosine?.toFixed(5) ?? UNKNOWN}`));
}

/** @type {import("../../parts/widgets.js").TableColumn<Deviation>[]} */
const FIGURE_COLUMNS = [
  { title: "Signal to noise", cell: snrText, classes: "number last-on-phone" },
  { title: "Cosine", cell: (row) => row.cosine?.toFixed(5) ?? UNKNOWN, classes: "number optional" },
  { title: "Largest error", cell: (row) => real(row.max_abs_error), classes: "number optional" },
];

/** @type {(rows: LayerDeviation[], accuracy: Accuracy) => HTMLElement} */
function layerTable(rows, { layers, worst_layer: worst }) {
  const label = layerLabels(layers);
  const largest = Math.max(...layers.map((layer) => layer.loss_db));
  return table(rows, [
    {
      title: "Layer",
      cell: ({ name, op, includes }) =>
        label(name, includes.length ? `${op} · with ${includes.join(", ")}` : op),
      classes: "wide",
    },
    {
      title: "Loss",
      cell: (layer) => bar(layer.loss_db / largest, layer.name === worst ? "bad" : ""),
      classes: "bars",
    },
    { title: "In dB", cell: lossText, classes: "number" },
    ...FIGURE_COLUMNS,
  ]);
}

/** @type {(layer: LayerDeviation) => string} */
const layerTitle = ({ includes, name }) =>
  [...includes.slice(0, 1), name].map((joined) => joined.split(";")[0]).join(" to ");

/** @type {(layer: LayerDeviation) => HTMLElement} */
const worstNotice = (layer) =>
  notice("plain", `${layerTitle(layer)} loses most`,
    layer.snr_db === null
      ? `This ${layer.op} gives an infinity or a NaN.`
      : `This ${layer.op} loses ${lossText(layer)}, which leaves ${snrText(layer)}.`);

/** @type {(title: string, request: JsonObject, result: Result) => Child} */
export function accuracyCard(title, request, { accuracy }) {
  if (!accuracy) return null;
  const { samples, outputs, layers } = accuracy;
  const lossy = layers.filter((layer) => layer.loss_db > 0)
    .sort((one, other) => other.loss_db - one.loss_db).slice(0, LAYERS_SHOWN);
  return card(title, `${request.dtype} against f32, on ${plural(samples, "sample")}`,
    figures(request, accuracy),
    outputs.length > 1 && table(outputs,
      [{ title: "Output", cell: ({ name }) => name, classes: "wide" }, ...FIGURE_COLUMNS]),
    lossy.length > 0 && [worstNotice(lossy[0]), layerTable(lossy, accuracy)],
    layers.length > lossy.length && element("details", { "data-key": "all layers" },
      element("summary", {}, `Every layer, in order (${layers.length})`),
      layerTable(layers, accuracy)),
    note("A layer's loss is how far signal to noise falls from its input to its output. ",
      "6 dB is one bit."));
}
