import { tickTime, time } from "../core/format.js";
import { note } from "../parts/widgets.js";
import { SERIES_COLORS, axis, chart, opensJob, seriesColor } from "./canvas.js";

const LABEL_LENGTH = 22;
/** Fields whose values need no name beside them. */
const SELF_EVIDENT = ["dtype", "layout", "model", "op", "device", "conv_method", "workload"];

/** @typedef {import("./sweep_axes.js").SweepAxis} SweepAxis */

/**
 * Repeats make one point: the one whose time is in the middle.
 * @type {(repeats: Job[]) => {id: number, y: number}}
 */
function middleOf(repeats) {
  const points = repeats.map(({ id, result }) => ({ id, y: result?.timing.wall_ms.median ?? NaN }));
  return points.sort((one, other) => one.y - other.y)[(points.length - 1) >> 1];
}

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
 * @returns {Child}
 */
export function sweepChart(jobs, along, others) {
  const places = [...new Set(along.values)];
  const numeric = places.every((place) => Number.isFinite(Number(place)));
  if (numeric) places.sort((one, other) => Number(one) - Number(other));
  const allSeries = group(jobs, along, others);
  const series = allSeries.slice(0, SERIES_COLORS).map(([label, byPlace]) => ({
    label,
    data: places.map((place) => {
      const repeats = byPlace.get(place);
      const x = numeric ? Number(place) : place;
      return { x, id: 0, y: NaN, ...repeats && middleOf(repeats) };
    }),
  }));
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
    options: {
      ...opensJob(({ datasetIndex, index }) => series[datasetIndex].data[index].id),
      scales: {
        x: (numeric ? numericScale : categoryScale)(along.name, places),
        y: axis("Median time", tickTime, { beginAtZero: true }),
      },
      plugins: {
        legend: { display: series.length > 1 },
        tooltip: {
          callbacks: {
            title: (/** @type {Json[]} */ [{ raw }]) =>
              legendText({ name: along.name, values: [raw.x] }, 0),
            label: (/** @type {Json} */ { dataset, raw }) =>
              `${dataset.label}: ${time(raw.y)} (#${raw.id})`,
          },
        },
      },
    },
  });
  return [
    chart(`Median time by ${along.name}; the table below has the same values`, describe, "tall"),
    allSeries.length > series.length &&
      note(`Showing ${series.length} of ${allSeries.length} series. The CSV has every job.`),
  ];
}
