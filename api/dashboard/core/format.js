// Numbers with their units. Whatever is unknown becomes a dash.

/** @typedef {number | null | undefined} Maybe */

export const UNKNOWN = "–";

const THREE_DIGITS = new Intl.NumberFormat("en", {
  minimumSignificantDigits: 3,
  maximumSignificantDigits: 3,
});
const UP_TO_FOUR_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const DATE_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

/** @type {(show: (value: number) => string) => (value: Maybe) => string} */
const ifKnown = (show) => (value) =>
  (typeof value === "number" && Number.isFinite(value) ? show(value) : UNKNOWN);

/**
 * @param {number} value
 * @param {[number, string][]} units sizes and names, the largest first
 * @param {Intl.NumberFormat} digits
 */
function inUnits(value, units, digits = THREE_DIGITS) {
  const rounded = Math.abs(Number(value.toPrecision(3)));
  const [size, name] = units.find(([least]) => rounded >= least) ?? units[units.length - 1];
  return `${(value ? digits : WHOLE).format(value / size)}\u00a0${name}`.trim();
}

/** @type {[number, string][]} */
const TIME_UNITS = [[1000, "s"], [1, "ms"], [0.001, "µs"]];
/** @type {[number, string][]} */
const PREFIXES = [[1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"], [1, ""]];

export const whole = ifKnown((value) => WHOLE.format(value));
export const threeDigits = ifKnown((value) => (value ? THREE_DIGITS : WHOLE).format(value));
export const real = ifKnown((value) =>
  (value && Math.abs(value) < 1e-3 ? value.toExponential(2) : UP_TO_FOUR_DIGITS.format(value)));
export const time = ifKnown((ms) => (ms ? inUnits(ms, TIME_UNITS) : "0"));
/** For the ticks of an axis, which may be close together. */
export const tickTime = ifKnown((ms) => (ms ? inUnits(ms, TIME_UNITS, UP_TO_FOUR_DIGITS) : "0"));
export const count = ifKnown((value) => (value < 1000 ? whole(value) : inUnits(value, PREFIXES)));
export const bytes = ifKnown((value) =>
  (value < 1000 ? `${value}\u00a0B` : `${inUnits(value, PREFIXES)}B`));
export const megahertz = ifKnown((value) => `${whole(value)}\u00a0MHz`);
export const celsius = ifKnown((value) => `${value.toFixed(1)}\u00a0°C`);
export const percent = ifKnown((fraction) =>
  `${(fraction * 100).toFixed(Math.abs(fraction) < 0.0995 ? 1 : 0)}%`);
/** A ratio as a signed change: 1.11 is +11%. */
export const change = ifKnown((ratio) => (ratio < 1 ? "−" : "+") + percent(Math.abs(ratio - 1)));

/** A span that people wait for, as opposed to one that is measured. */
export const duration = ifKnown((seconds) => {
  if (seconds < 90) return `${Math.max(1, Math.round(seconds))}\u00a0s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)}\u00a0min`;
  return `${Math.round(seconds / 3600)}\u00a0h`;
});

/** @type {(stamp: string | Date | null) => string} */
export const dateTime = (stamp) => (stamp ? DATE_TIME.format(new Date(stamp)) : UNKNOWN);

/**
 * A board's clock may be far from the browser's, so what seems to lie ahead gets its date.
 * @param {string} stamp
 */
export function ago(stamp) {
  const seconds = (Date.now() - Date.parse(stamp)) / 1000;
  if (seconds < -60 || seconds > 24 * 3600) return DATE.format(new Date(stamp));
  return seconds < 90 ? "just now" : `${duration(seconds)} ago`;
}

/** @type {(value: Json) => string} */
export const jsonText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** @type {(dimensions: number[]) => string} */
export const shape = (dimensions) => dimensions.join("×");

/** @type {(number: number, noun: string) => string} */
export const plural = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @type {(text: string) => string} */
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * The daemon's errors are clauses. A first word that may be a name keeps its case.
 * @param {string} text
 */
export const sentence = (text) =>
  (/^[a-z]+ /.test(text) ? capitalized(text) : text) + (/[.?!]$/.test(text) ? "" : ".");
