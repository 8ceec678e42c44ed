import { capitalized, real, tickTime, time } from "../core/format.js";
import { themeColor } from "../core/theme.js";
import { rateText } from "../parts/token_rates.js";
import { note } from "../parts/widgets.js";
import { SERIES_COLORS, axis, chart, opensJob, seriesColor } from "./canvas.js";

const LABEL_LENGTH = 22;
const CAP_PIXELS = 4;
/** Fields whose values need no name beside them. */
const SELF_EVIDENT = ["dtype", "layout", "model", "op", "device", "conv_method", "workload"];

/** @typedef {import("./sweep_axes.js").SweepAxis} SweepAxis */

/** @typedef {{median: number | null, ci95: Interval | null}} Estimate */

/**
 * What the vertical axis shows.
 * @typedef {object} Quantity
 * @property {string} title
 * @property {(result: Result | null) => Estimate | undefined} of
 * @property {(value: number) => string} text
 * @property {(value: number) => string} tick
 */

/** @type {Quantity} */
const MEDIAN_TIME =
  { title: "Median time", of: (result) => result?.timing.wall_ms, text: time, tick: tickTime };

/** @type {(phase: "prefill" | "decode") => Quantity} */
export const tokenRate = (phase) => ({
  title: `${capitalized(phase)}, tokens/s`,
  of: (result) =>
    result?.llm && { median: result.llm[phase].tokens_per_s, ci95: result.llm[phase].ci95 },
  text: rateText,
  tick: real,
});

/**
 * Repeats make one point: the one whose time is in the middle. Its error bar runs from the fastest
 * repeat to the slowest, or over a lone job's 95% interval.
 * @type {(repeats: Job[], quantity: Quantity) => {id: number, y: number, range: Interval | null}}
 */
function middleOf(repeats, { of }) {
  const points = repeats.map(({ id, result }) => ({ id, y: of(result)?.median ?? NaN }))
    .sort((one, other) => one.y - other.y);
  const last = points.length - 1;
  return {
    ...points[last >> 1],
    range: last ? [points[0].y, points[last].y] : of(repeats[0].result)?.ci95 ?? null,
  };
}

/** A plugin that draws each point's `range`. */
const ERROR_BARS = {
  id: "errorBars",
  /** @type {(chartInstance: Json, drawn: Json) => void} */
  afterDatasetDraw({ ctx: pen, data, scales }, { index, meta }) {
    pen.save();
    pen.strokeStyle = meta.type === "bar" ? themeColor("text") : seriesColor(index);
    pen.lineWidth = 1.25;
    pen.beginPath();
    for (const [at, { range }] of data.datasets[index].data.entries()) {
      if (!range) continue;
      const { x } = meta.data[at];
      const ends = range.map((/** @type {number} */ ms) => scales.y.getPixelForValue(ms));
      pen.moveTo(x, ends[0]);
      pen.lineTo(x, ends[1]);
      for (const y of ends) {
        pen.moveTo(x - CAP_PIXELS, y);
        pen.lineTo(x + CAP_PIXELS, y);
      }
    }
    pen.stroke();
    pen.restore();
  },
};

/** @type {(item: Json, quantity: Quantity) => string} */
const tooltipText = ({ dataset, raw: { y, range, id } }, { text }) =>
  `${dataset.label}: ${text(y)}${range ? `, ${range.map(text).join(" to ")}` : ""} (#${id})`;

/** @type {(sweepAxis: SweepAxis, job: number) => string} */
const legendText = ({ name, values }, job) =>
  (SELF_EVIDENT.includes(name) ? values[job] : `${name.replace(/^params\./, "")} ${values[job]}`);

/**
 * The finished jobs by series, and then by their place along the axis.
 * @param {Job[]} jobs
 * @param {SweepAxis} along
 * @param {SweepAxis[]} others
 */
function group(jobs, along, others) {
  /** @type {Map<string, Map<string, Job[]>>} */
  const series = new Map();
  jobs.forEach((job, index) => {
    const label = others.map((other) => legendText(other, index)).join(", ") || "Median";
    const places = series.get(label) ?? new Map();
    series.set(label, places);
    const place = along.values[index];
    if (job.state === "done") places.set(place, [...places.get(place) ?? [], job]);
  });
  return [...series];
}

/** @type {(name: string, places: string[]) => JsonObject} */
const numericScale = (name, places) => axis(name, String, {
  bounds: "data",
  ticks: { maxTicksLimit: 16 },
  afterBuildTicks: (/** @type {Json} */ scale) => {
    scale.ticks = places.map((place) => ({ value: Number(place) }));
  },
});

/** @type {(text: string) => string} */
const shortened = (text) => (text.length > LABEL_LENGTH ? `${text.slice(0, LABEL_LENGTH)}…` : text);

/** @type {(name: string, places: string[]) => JsonObject} */
const categoryScale = (name, places) => axis(name,
  (index) => shortened(name === "workload" ? places[index].split(" ", 2).join(" ") : places[index]),
  { type: "category", ticks: { maxTicksLimit: 40, maxRotation: 60 }, grid: { display: false } });

/**
 * Lines over a numeric axis, and bars over any other.
 * @param {Job[]} jobs
 * @param {SweepAxis} along
 * @param {SweepAxis[]} others each combination of these is a series
 * @param {Quantity} quantity
 * @returns {Child}
 */
export function sweepChart(jobs, along, others, quantity = MEDIAN_TIME) {
  const places = [...new Set(along.values)];
  const numeric = places.every((place) => Number.isFinite(Number(place)));
  if (numeric) places.sort((one, other) => Number(one) - Number(other));
  const allSeries = group(jobs, along, others);
  const series = allSeries.slice(0, SERIES_COLORS).map(([label, byPlace]) => ({
    label,
    data: places.map((place) => {
      const repeats = byPlace.get(place);
      const x = numeric ? Number(place) : place;
      return { x, id: 0, y: NaN, range: null, ...repeats && middleOf(repeats, quantity) };
    }),
  }));
  const highest = Math.max(...series.flatMap(({ data }) => data.map((p) => p.range?.[1] ?? 0)));
  const marks = numeric ? { borderWidth: 2, pointRadius: 3.5 } : { maxBarThickness: 56 };

  const describe = () => ({
    type: numeric ? "line" : "bar",
    data: {
      labels: numeric ? undefined : places,
      datasets: series.map((one, index) => ({
        ...one,
        ...marks,
        borderColor: seriesColor(index),
        backgroundColor: seriesColor(index),
        spanGaps: true,
        clip: false,
      })),
    },
    plugins: [ERROR_BARS],
    options: {
      ...opensJob(({ datasetIndex, index }) => series[datasetIndex].data[index].id),
      scales: {
        x: (numeric ? numericScale : categoryScale)(along.name, places),
        y: axis(quantity.title, quantity.tick, { beginAtZero: true, suggestedMax: highest }),
      },
      plugins: {
        legend: { display: series.length > 1 },
        tooltip: {
          callbacks: {
            title: (/** @type {Json[]} */ [{ raw }]) =>
              legendText({ name: along.name, values: [raw.x] }, 0),
            label: (/** @type {Json} */ item) => tooltipText(item, quantity),
          },
        },
      },
    },
  });
  return [
    chart(`${quantity.title} by ${along.name}; the table below has the same values`, describe,
      "tall"),
    note("An error bar spans a job's repeats, or without repeats its 95% interval. ",
      allSeries.length > series.length &&
        `Showing ${series.length} of ${allSeries.length} series. The CSV has every job.`),
  ];
}
