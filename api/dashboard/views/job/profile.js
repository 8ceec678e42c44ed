// What a profile comes to: the daemon's findings, the memory, and the time by operator or block.
import { div, element } from "../../core/dom.js";
import { bytes, percent, plural, time, whole } from "../../core/format.js";
import { bar, card, columns, facts, note, switcher, table } from "../../parts/widgets.js";

const MOST_GROUPS = 8;

/** What layers can be grouped by, which are their members. */
const GROUPINGS = { op: "Operator", block: "Block", variant: "Kernel" };

/** @typedef {keyof typeof GROUPINGS} Grouping */
/** @typedef {{name: string, layers: number, ms: number, rest?: boolean}} Group */

/**
 * What the user has chosen to see of the layers. `change` shows the page again with other choices.
 * @typedef {object} LayerChoices
 * @property {Grouping} grouping
 * @property {string | null} group the only one whose layers are listed
 * @property {string} filter
 * @property {string} order
 * @property {boolean} all
 * @property {(changes: Partial<LayerChoices>) => void} change
 */

/** @type {(result: Result) => Layer[]} */
export const stepsOf = ({ layers = [] }) =>
  layers.filter(({ op }) => op !== "input" && op !== "output");

/** @type {(layers: {time_ms?: number | null}[]) => number} */
export const totalTime = (layers) => layers.reduce((sum, layer) => sum + (layer.time_ms ?? 0), 0);

/**
 * The slowest first, and then the rest as one.
 * @type {(steps: Layer[], grouping: Grouping) => Group[]}
 */
function groupsOf(steps, grouping) {
  /** @type {Map<string, Group>} */
  const byName = new Map();
  for (const layer of steps) {
    const name = layer[grouping] ?? "";
    const { layers = 0, ms = 0 } = byName.get(name) ?? {};
    byName.set(name, { name, layers: layers + 1, ms: ms + (layer.time_ms ?? 0) });
  }
  const groups = [...byName.values()].sort((one, other) => other.ms - one.ms);
  if (groups.length <= MOST_GROUPS + 1) return groups;
  const rest = groups.splice(MOST_GROUPS);
  return [...groups, rest.reduce(
    (sum, { layers, ms }) => ({ ...sum, layers: sum.layers + layers, ms: sum.ms + ms }),
    { name: `${whole(rest.length)} others`, layers: 0, ms: 0, rest: true })];
}

/** @type {(steps: Layer[], totalMs: number, choices: LayerChoices) => HTMLElement} */
function totalsCard(steps, totalMs, { grouping, group: chosen, change }) {
  const groups = groupsOf(steps, grouping);
  const longest = Math.max(...groups.map(({ ms }) => ms));
  const offered = Object.entries(GROUPINGS).filter(([member]) =>
    member !== "block" || steps.some(({ name, block = name }) => block !== name));
  const idle = 1 - totalTime(steps) / totalMs;
  /** @param {Group} group */
  const nameCell = ({ name, rest }) => (rest ? div("muted", name) : element("button", {
    type: "button",
    class: "text-button line",
    title: name,
    "aria-pressed": String(name === chosen),
    onclick: () => change({ group: name === chosen ? null : name }),
  }, name));
  return card("Totals",
    switcher("Group by", Object.fromEntries(offered), grouping,
      (other) => change({ grouping: /** @type {Grouping} */ (other), group: null })),
    div("dense", table(groups, [
      { title: GROUPINGS[grouping], cell: nameCell, classes: "wide" },
      { title: "", cell: ({ ms, rest }) => bar(ms / longest, rest ? "plain" : ""),
        classes: "bars optional" },
      { title: "Layers", cell: ({ layers }) => whole(layers), classes: "number" },
      { title: "Time", cell: ({ ms }) => time(ms), classes: "number" },
      { title: "Share", cell: ({ ms }) => percent(ms / totalMs), classes: "number" },
    ])),
    note(idle >= 0.005 && `The other ${percent(idle)} passes between layers. `,
      steps.some((layer) => !layer.time_ms) &&
        "A layer that is fused into another, or is only a view, has no time of its own."));
}

/** @param {Result} result */
export function memoryCard({ memory }) {
  return memory && card("Memory", `${bytes(memory.total_bytes)} on the device`, facts([
    ["Weights", bytes(memory.weights_bytes)],
    ["Activations", bytes(memory.activations_bytes)],
    ["Scratch", bytes(memory.scratch_bytes)],
  ]));
}

/** @type {(findings: Finding[], layerCount: number) => HTMLElement} */
const findingsCard = (findings, layerCount) => card("Findings", null, findings.length
  ? element("ul", { class: "findings" }, findings.map(({ detail }) => element("li", {}, detail)))
  : note(`Nothing stands out among the ${plural(layerCount, "layer")}.`));

/**
 * Null for a job of one layer, which has nothing to sum up.
 * @type {(result: Result, choices: LayerChoices) => Child}
 */
export function profileSummary(result, choices) {
  const { profile } = result;
  const steps = stepsOf(result);
  if (!profile || steps.length < 2) return null;
  const aside = [profile.findings && findingsCard(profile.findings, steps.length),
    memoryCard(result)].filter(Boolean);
  return columns(totalsCard(steps, profile.total_ms, choices),
    aside.length > 0 && div("stack", aside));
}
