// The parts of a comparison, for two jobs, two suites, or the sides of an A/B job.
import { div, element, span } from "../core/dom.js";
import { UNKNOWN, capitalized, change, jsonText, percent, plural, threeDigits, time }
  from "../core/format.js";
import { layerLabels } from "./layer_names.js";
import { rateText } from "./token_rates.js";
import { badge, bar, card, code, note, scrolling, table } from "./widgets.js";

/** @type {Record<Verdict, Tone>} */
const VERDICT_TONES = { faster: "good", slower: "bad", same: "plain", unsure: "warn" };

/**
 * As in "11% slower" or "2.40× as fast".
 * @param {number} ratio of times
 */
export function speedText(ratio) {
  if (ratio >= 2) return `${threeDigits(ratio)}× as slow`;
  if (ratio <= 0.5) return `${threeDigits(1 / ratio)}× as fast`;
  return `${percent(Math.abs(ratio - 1))} ${ratio > 1 ? "slower" : "faster"}`;
}

/**
 * One job that regressed heads the page, as it fails the client, whatever the mean of all is.
 * @type {(comparison: Comparison) => [Tone, string]}
 */
function headline({ verdict, ratio, gate, phases }) {
  if (gate && gate.regressions > 0 && gate.judged > 1) {
    return ["bad", `B is slower in ${gate.regressions} of ${plural(gate.judged, "job")}`];
  }
  const slower = phases?.find(({ regression }) => regression);
  if (slower) return ["bad", `B's ${slower.name} is ${speedText(slower.ratio ?? 1)}`];
  const tone = VERDICT_TONES[verdict ?? "same"];
  if (ratio === null) return [tone, "Nothing to compare"];
  if (verdict === "same") return [tone, "No real difference"];
  return [tone, verdict === "unsure" ? "Too close to call" : `B is ${speedText(ratio)}`];
}

/** @param {Gate} gate */
function gateNote(gate) {
  /** @type {[number, string, string][]} */
  const counts = [
    [gate.regressions, "job", `slower by more than ${gate.threshold}%`],
    [gate.over_budget, "job", "over budget"],
    [gate.changed_outputs, "job", "with changed outputs"],
    [gate.not_done, "job", "not done"],
    [gate.uncompared_outputs, "job", "whose outputs could not be compared"],
    [gate.unpaired, "job", "without a partner"],
  ];
  const found = counts.filter(([count]) => count > 0)
    .map(([count, noun, what]) => `${plural(count, noun)} ${what}`);
  return note(badge(gate.passed ? "good" : "bad", gate.passed ? "Gate passed" : "Gate failed"),
    " ", found.join("; ") || `Nothing is clearly slower by more than ${gate.threshold}%`, ".");
}

/** @type {(differences?: OutputChange[]) => Child} */
export const outputChangeList = (differences) => !!differences?.length &&
  element("ul", { class: "changes" }, differences.map(({ name, detail }) =>
    element("li", {}, name && [code(name), ": "], detail)));

/** @type {(phases?: PhasePair[]) => Child} */
export const phaseList = (phases) => phases && element("ul", { class: "changes" },
  phases.map(({ name, a_ms: a, b_ms: b, ratio, verdict }) => element("li", {},
    `${capitalized(name)}: ${rateText(a && 1000 / a)} → ${rateText(b && 1000 / b)} `,
    badge(VERDICT_TONES[verdict ?? "same"],
      verdict === "faster" || verdict === "slower" ? speedText(ratio ?? 1) : verdict ?? UNKNOWN))));

/** @type {(side: "a" | "b") => HTMLElement} */
export const sideMark = (side) => span(`side ${side}`, side.toUpperCase());

/** @param {Comparison} comparison */
export function verdictPanel(comparison) {
  const { ratio, ci95, verdict, outputs_match: match, same_workload: sameWork } = comparison;
  const mismatch = sameWork === false
    ? badge("plain", "Different workloads")
    : badge("bad", "Outputs differ");
  const [tone, title] = headline(comparison);
  const { gate } = comparison;
  return element("section", { class: "card verdict", "aria-label": "Verdict" },
    div("",
      element("h2", { class: tone }, title),
      ci95 && note(`From A to B the time changes by ${change(ratio)}`,
        gate && gate.judged > 1 && " on average",
        `; the 95% interval is ${change(ci95[0])} to ${change(ci95[1])}.`,
        verdict === "unsure" && " Longer or repeated jobs would narrow that."),
      phaseList(comparison.phases),
      gate && gateNote(gate)),
    match === null ? badge("warn", "Outputs not compared")
      : match ? badge("good", "Outputs match") : mismatch);
}

/** @type {(pair: TimePair) => Child} */
function changeCell({ ratio, ci95, verdict }) {
  if (ratio === null) return span("muted", UNKNOWN);
  const real = verdict === "faster" || verdict === "slower";
  return [
    div(real ? `name ${VERDICT_TONES[verdict]}` : "", change(ratio)),
    element("div", { class: "under", title: ci95 && ci95.map(change).join(" to ") }, verdict),
  ];
}

/**
 * @template {TimePair} Pair
 * @param {Pair[]} pairs
 * @param {string} title of the first column
 * @param {(pair: Pair) => Child} describe
 */
export function pairTable(pairs, title, describe) {
  const longest = Math.max(...pairs.map((pair) => Math.max(pair.a_ms ?? 0, pair.b_ms ?? 0)));
  /** @param {Pair} pair */
  const bars = (pair) =>
    [bar((pair.a_ms ?? 0) / longest, "a"), bar((pair.b_ms ?? 0) / longest, "b")];
  return table(pairs, [
    { title, cell: describe, classes: "wide" },
    { title: "Time", cell: bars, classes: "bars optional" },
    { title: sideMark("a"), cell: (pair) => time(pair.a_ms), classes: "number" },
    { title: sideMark("b"), cell: (pair) => time(pair.b_ms), classes: "number" },
    { title: "Change", cell: changeCell, classes: "number" },
  ]);
}

/** @param {LayerPair[]} layers */
function layerTable(layers) {
  const label = layerLabels(layers);
  return pairTable(layers, "Layer", ({ name, op, a_variant: a, b_variant: b }) =>
    label(name, [op, a && b && a !== b ? `${a} → ${b}` : a ?? b].filter(Boolean).join(" · ")));
}

/** @param {Comparison} comparison */
export const layerComparison = ({ layers }) => card("Layer by layer", null, layers?.length
  ? scrolling(layerTable(layers))
  : note("Run both sides with ", code("profile"), " to see which layers differ."));

/** @type {(changes: Change[]) => Child} */
export const changeList = (changes) => element("ul", { class: "changes" },
  changes.map(({ field, from, to }) => element("li", {}, code(field), " ",
    span("muted", jsonText(from ?? UNKNOWN)), " → ", jsonText(to ?? UNKNOWN))));
