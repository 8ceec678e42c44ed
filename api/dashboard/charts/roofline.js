import { real, threeDigits } from "../core/format.js";
import { themeColor } from "../core/theme.js";
import { axis, chart, faded, seriesColor } from "./canvas.js";

/** @typedef {{name: string, gflops?: number | null, gbs?: number | null}} Rates */

/** @type {(rates: Rates) => {name: string, x: number, y: number}[]} */
const pointOf = ({ name, gflops, gbs }) =>
  (gflops && gbs ? [{ name, x: gflops / gbs, y: gflops }] : []);

/**
 * Whole decades, with some room around the values.
 * @type {(values: number[]) => {min: number, max: number}}
 */
const decades = (values) => ({
  min: 10 ** Math.floor(Math.log10(Math.min(...values) / 1.2)),
  max: 10 ** Math.ceil(Math.log10(Math.max(...values) * 1.2)),
});

/** @type {(title: string, range: {min: number, max: number}) => JsonObject} */
const logarithmicAxis = (title, range) => axis(title, real, {
  type: "logarithmic",
  ...range,
  ticks: { maxTicksLimit: 12 },
  afterBuildTicks: (/** @type {Json} */ scale) => {
    const length = Math.round(Math.log10(range.max / range.min)) + 1;
    scale.ticks = Array.from({ length }, (_, index) => ({ value: range.min * 10 ** index }));
  },
});

/**
 * Null for a job without multiply-accumulates, which has no place on these axes.
 * @param {Roofline} roofline
 * @param {Layer[]} layers
 * @param {number} peak of the arithmetic that the job uses
 * @param {string} unit
 */
export function rooflineChart(roofline, layers, peak, unit) {
  const bandwidth = roofline.peaks.bandwidth_gbs;
  const job = pointOf({ ...roofline, name: "Whole job" });
  if (!job.length || !peak || !bandwidth) return null;
  const steps = layers.flatMap(pointOf);
  const ridge = peak / bandwidth;
  const across = decades([ridge, ...[...job, ...steps].map(({ x }) => x)]);
  const up = decades([peak, ...[...job, ...steps].map(({ y }) => y)]);
  const roof = [across.min, ridge, across.max].map((x) =>
    ({ name: "Device peak", x, y: Math.min(peak, x * bandwidth) }));

  return chart(`Roofline: ${threeDigits(roofline.gflops)} of ${threeDigits(peak)} ${unit}`, () => ({
    type: "scatter",
    data: {
      datasets: [
        { label: "Whole job", data: job, backgroundColor: seriesColor(1), pointRadius: 6,
          pointHoverRadius: 7, borderWidth: 0 },
        { label: "Layers", data: steps, backgroundColor: faded(seriesColor(0), 0.65),
          pointRadius: 3.5, borderWidth: 0 },
        { label: "Device peak", data: roof, showLine: true, pointRadius: 0, borderWidth: 1.5,
          borderColor: themeColor("muted"), backgroundColor: themeColor("muted") },
      ].filter(({ data }) => data.length),
    },
    options: {
      interaction: { mode: "nearest", intersect: false },
      scales: { x: logarithmicAxis("Operations per byte", across), y: logarithmicAxis(unit, up) },
      plugins: {
        tooltip: {
          callbacks: {
            label: (/** @type {Json} */ { raw }) =>
              `${raw.name}: ${threeDigits(raw.y)} ${unit} at ${threeDigits(raw.x)} per byte`,
          },
        },
      },
    },
  }));
}
