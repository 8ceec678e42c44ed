import { percent, plural, tickTime, time } from "../core/format.js";
import { themeColor } from "../core/theme.js";
import { note } from "../parts/widgets.js";
import { axis, chart, faded, seriesColor, uprightMarks } from "./canvas.js";

const MOST_BINS = 48;
const FEWEST_BINS = 8;

/** @typedef {{name: string, times: number[]}} Sampled */

/** @type {(sorted: Float64Array, fraction: number) => number} */
function quantile(sorted, fraction) {
  const at = (sorted.length - 1) * fraction;
  return sorted[Math.floor(at)] + (sorted[Math.ceil(at)] - sorted[Math.floor(at)]) * (at % 1);
}

/**
 * Where the axis ends, so that a few very slow runs do not squeeze the rest into one bin.
 * @param {Float64Array} sorted
 */
function upperEnd(sorted) {
  const most = quantile(sorted, 0.9);
  const fence = most + 2 * Math.max(most - sorted[0], most * 0.01);
  return sorted.reduce((end, value) => (value <= fence ? value : end));
}

/** @param {Float64Array[]} sorted */
function binned(sorted) {
  const least = Math.min(...sorted.map((times) => times[0]));
  const most = Math.max(...sorted.map(upperEnd));
  const runs = sorted.reduce((sum, times) => sum + times.length, 0);
  const binCount = Math.min(MOST_BINS, Math.max(FEWEST_BINS, Math.ceil(2 * Math.sqrt(runs))));
  const width = (most - least || least / 10 || 1) / (binCount - 1);
  const bins = sorted.map((times) => {
    const counts = new Array(binCount).fill(0);
    for (const value of times) if (value <= most) counts[Math.round((value - least) / width)]++;
    return counts.map((runsInBin, index) =>
      ({ x: least + index * width, y: runsInBin / times.length, runs: runsInBin }));
  });
  const beyond = runs - bins.flat().reduce((sum, bin) => sum + bin.runs, 0);
  return { bins, least, most, width, runs, beyond };
}

/**
 * The share of runs by time, for one job or for two on the same axis.
 * @param {Sampled[]} sides
 * @returns {Child}
 */
export function histogram(sides) {
  const sorted = sides.map(({ times }) => Float64Array.from(times).sort());
  const { bins, least, most, width, runs, beyond } = binned(sorted);
  const tallest = Math.max(...bins.flat().map((bin) => bin.y));
  const alone = sides.length === 1;

  const describe = () => ({
    type: "bar",
    data: {
      datasets: sides.map(({ name }, index) => ({
        label: name,
        data: bins[index],
        backgroundColor: faded(seriesColor(index), alone ? 0.85 : 0.65),
        grouped: false,
        categoryPercentage: 1,
        barPercentage: 0.9,
        borderRadius: 2,
      })),
    },
    options: {
      interaction: { mode: "index", intersect: false },
      scales: {
        x: axis("Time of one run", tickTime, {
          min: least - width,
          max: least + bins[0].length * width,
          offset: false,
          ticks: { includeBounds: false },
          grid: { display: false, offset: false },
        }),
        y: axis("Share of runs", (share) => `${Number((100 * share).toFixed(1))}%`,
          { suggestedMax: Math.min(1, 1.12 * tallest) }),
      },
      plugins: {
        legend: { display: !alone },
        tooltip: {
          callbacks: {
            title: (/** @type {Json[]} */ [{ raw }]) => `Around ${time(raw.x)}`,
            label: (/** @type {Json} */ { dataset, raw }) =>
              `${dataset.label}: ${plural(raw.runs, "run")} (${percent(raw.y)})`,
          },
        },
      },
    },
    plugins: [uprightMarks(sorted.map((times, index) => ({
      x: quantile(times, 0.5),
      text: alone ? "median" : "",
      color: alone ? themeColor("text") : seriesColor(index),
    })))],
  });
  return [
    chart(`Histogram of ${plural(runs, "run")}, from ${time(least)} to ${time(most)}`, describe),
    beyond > 0 && note(`Not shown: ${plural(beyond, "run")} slower than ${time(most)}.`),
  ];
}
