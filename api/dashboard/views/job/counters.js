// What the GPU's counters say of a job and of its layers.
import { bytes, count, percent, time } from "../../core/format.js";
import { layerLabels } from "../../parts/layer_names.js";
import { card, facts, note, scrolling, table } from "../../parts/widgets.js";

/** @type {[string, keyof Counts, typeof count][]} */
const FIGURES = [
  ["Busy cycles", "busy_cycles", count],
  ["Busy time", "busy_ms", time],
  ["Arithmetic", "arithmetic_use", percent],
  ["Load/store", "load_store_use", percent],
  ["Texture", "texture_use", percent],
  ["Read", "memory_read_bytes", bytes],
  ["Written", "memory_write_bytes", bytes],
];

/** @param {Result} result */
export function countersCard({ counters, layers = [] }) {
  if (!counters) return null;
  const given = FIGURES.filter(([, member]) => member in counters);
  const counted = layers.filter((layer) => layer.counters);
  const label = layerLabels(counted);
  return card("GPU counters", `a run, from ${counters.source}`,
    facts(given.map(([title, member, show]) => [title, show(counters[member])])),
    counted.length > 0 && scrolling(table(counted, [
      { title: "Layer", cell: ({ name, op }) => label(name, op), classes: "wide" },
      ...given.map(([title, member, show], index) => ({
        title,
        cell: (/** @type {Layer} */ layer) => show(layer.counters?.[member]),
        classes: index ? "number optional" : "number",
      })),
    ])),
    note("arithmetic_use" in counters &&
      "A unit's figure is the share of the shader cores' busy cycles in which it worked. " +
      "Bytes are those that reached the memory. ",
    counters.untried_on_hardware && "These figures are untried on hardware."));
}
