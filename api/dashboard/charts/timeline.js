// Samples over time, and below them the clocks and the temperature on the same axis.
import { plural, real, tickTime, time } from "../core/format.js";
import { themeColor } from "../core/theme.js";
import { note } from "../parts/widgets.js";
import { axis, chart, faded, seriesColor, uprightMarks } from "./canvas.js";

const MOST_BUCKETS = 1000;
const LEFT_AXIS_PX = 70;
const RIGHT_AXIS_PX = 48;

const SENSORS = [
  { column: "gpu_mhz", label: "GPU clock", unit: "MHz", scale: "y", color: 2 },
  { column: "cpu_mhz", label: "CPU clock", unit: "MHz", scale: "y", color: 3 },
  { column: "memory_mhz", label: "Memory clock", unit: "MHz", scale: "y", color: 5 },
  { column: "temperature_c", label: "Temperature", unit: "°C", scale: "heat", color: 4 },
];

/** @type {(at: number[], values: Column) => {x: number, y: number}[]} */
const pointsOf = (at, values) =>
  values.flatMap((y, index) => (y === null ? [] : { x: at[index], y }));

/**
 * Keeps the fastest and the slowest of each stretch, so that no spike is lost.
 * @param {{x: number, y: number}[]} points
 */
function thinned(points) {
  const stride = Math.ceil(points.length / MOST_BUCKETS);
  if (stride <= 2) return points;
  const kept = [];
  for (let start = 0; start < points.length; start += stride) {
    const stretch = points.slice(start, start + stride).sort((one, other) => one.y - other.y);
    kept.push(stretch[0], stretch[stretch.length - 1]);
  }
  return kept;
}

/** @type {(pixels: number) => (scale: Json) => void} */
const fixedWidth = (pixels) => (scale) => {
  scale.width = pixels;
};

/** @type {(end: number, shown: boolean) => JsonObject} */
const timeAxis = (end, shown) => axis(shown ? "Since the first run" : null, tickTime, {
  min: 0,
  max: end,
  ticks: { display: shown, includeBounds: false },
  grid: { display: false },
});

/** @type {(samples: Samples, end: number, marks: () => Json, hasSensors: boolean) => Child} */
function runsChart(samples, end, marks, hasSensors) {
  const { versus, at_ms: at } = samples;
  const series = [
    { label: versus ? "A" : "Wall time", points: pointsOf(at, samples.wall_ms) },
    versus
      ? { label: "B", points: pointsOf(versus.at_ms, versus.wall_ms) }
      : { label: "Device time", points: pointsOf(at, samples.device_ms ?? []) },
  ].filter(({ points }) => points.length);
  return chart(`The times of ${plural(at.length, "run")}, in order`, () => ({
    type: "scatter",
    data: {
      datasets: series.map(({ label, points }, index) => ({
        label,
        data: thinned(points),
        backgroundColor: faded(seriesColor(index), 0.7),
        borderWidth: 0,
        pointRadius: points.length > 300 ? 1.5 : 2.5,
        clip: false,
      })),
    },
    options: {
      layout: { autoPadding: false, padding: { top: 6, right: hasSensors ? RIGHT_AXIS_PX : 8 } },
      interaction: { mode: "nearest", intersect: false },
      scales: {
        x: timeAxis(end, !hasSensors),
        y: axis(null, tickTime, { afterFit: fixedWidth(LEFT_AXIS_PX) }),
      },
      plugins: {
        legend: { display: series.length > 1 },
        tooltip: {
          callbacks: {
            label: (/** @type {Json} */ { dataset, raw }) =>
              `${dataset.label}: ${time(raw.y)}, at ${time(raw.x)}`,
          },
        },
      },
    },
    plugins: [marks()],
  }), hasSensors ? "half" : "");
}

/** @type {(timeline: JsonObject, sensors: typeof SENSORS, end: number) => Child} */
function sensorChart(timeline, sensors, end) {
  /** @type {(scale: string, unit: string, pixels: number, more: JsonObject) => JsonObject} */
  const sensorAxis = (scale, unit, pixels, more) => axis(null, (value) => `${value} ${unit}`, {
    ...more,
    ticks: { maxTicksLimit: 5, precision: 0, display: sensors.some((one) => one.scale === scale) },
    afterFit: fixedWidth(pixels),
  });
  return chart(`${sensors.map(({ label }) => label).join(", ")} during the job`, () => ({
    type: "line",
    data: {
      datasets: sensors.map(({ column, label, unit, scale, color }) => ({
        label,
        unit,
        data: pointsOf(timeline.at_ms, timeline[column]),
        yAxisID: scale,
        stepped: scale === "y",
        borderColor: seriesColor(color),
        backgroundColor: seriesColor(color),
        borderWidth: 1.5,
        pointRadius: 0,
      })),
    },
    options: {
      layout: { autoPadding: false, padding: { top: 8 } },
      interaction: { mode: "index", intersect: false },
      scales: {
        x: timeAxis(end, true),
        y: sensorAxis("y", "MHz", LEFT_AXIS_PX, { beginAtZero: true }),
        heat: sensorAxis("heat", "°C", RIGHT_AXIS_PX,
          { position: "right", grace: 1, grid: { display: false } }),
      },
      plugins: {
        legend: { position: "bottom", align: "center" },
        tooltip: {
          callbacks: {
            title: (/** @type {Json[]} */ [{ raw }]) => `At ${time(raw.x)}`,
            label: (/** @type {Json} */ { dataset, raw }) =>
              `${dataset.label}: ${real(raw.y)} ${dataset.unit}`,
          },
        },
      },
    },
  }), "half");
}

/**
 * @param {Samples} samples
 * @param {number | null} throttledAt
 * @returns {Child}
 */
export function timelineCharts(samples, throttledAt) {
  const { timeline } = samples;
  const sensors = SENSORS.filter(({ column }) => timeline?.[column]);
  const ends = [samples, samples.versus, timeline].map((series) => series?.at_ms.at(-1) ?? 0);
  const end = Math.max(...ends) || 1;
  const marks = () => uprightMarks(throttledAt === null
    ? []
    : [{ x: throttledAt, text: "throttled", color: themeColor("bad") }]);
  return [
    runsChart(samples, end, marks, sensors.length > 0),
    timeline && sensors.length > 0
      ? sensorChart(timeline, sensors, end)
      : note("This board reports no clock or temperature."),
  ];
}
