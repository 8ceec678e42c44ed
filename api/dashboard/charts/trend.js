// A workload's history on one device. Jobs stand in their order, since a board's clock may jump.
import { dateTime, plural, tickTime, time } from "../core/format.js";
import { themeColor } from "../core/theme.js";
import { speedText } from "../parts/comparison.js";
import { axis, chart, faded, opensJob, seriesColor, uprightMarks } from "./canvas.js";

/** @type {(flag: HistoryFlag) => Tone} */
export function flagTone({ kind, verdict }) {
  if (kind === "output_changed") return "warn";
  return verdict === "faster" ? "good" : "bad";
}

/** @type {(flag: HistoryFlag) => string} */
export const flagText = ({ kind, ratio, phase }) =>
  (kind === "step" ? `${speedText(ratio ?? 1)}${phase ? ` in ${phase}` : ""}` : "Output changed");

/** @param {HistorySeries} series */
export function trendChart({ device, points, flags }) {
  /** @type {(valueOf: (point: HistoryPoint) => number | undefined) => JsonObject[]} */
  const line = (valueOf) => points.map((point, x) => ({ x, y: valueOf(point) ?? point.wall_ms }));
  const flagged = points.map(({ id }) => flags.find((flag) => flag.id === id));
  const label = `${plural(points.length, "job")} on ${device}, ${plural(flags.length, "change")}`;

  return chart(label, () => {
    const colors = flagged.map((flag) => (flag ? themeColor(flagTone(flag)) : seriesColor(0)));
    const band = { borderWidth: 0, pointRadius: 0, pointHitRadius: 0, pointHoverRadius: 0 };
    const radius = points.length > 100 ? 1.5 : 3;
    return {
      type: "line",
      data: {
        datasets: [
          {
            label: "Median",
            data: line((point) => point.wall_ms),
            borderColor: seriesColor(0),
            borderWidth: 1.5,
            pointBackgroundColor: colors,
            pointBorderColor: colors,
            pointRadius: flagged.map((flag) => (flag ? 5.5 : radius)),
          },
          { ...band, data: line((point) => point.ci95?.[0]) },
          { ...band, data: line((point) => point.ci95?.[1]), fill: "-1",
            backgroundColor: faded(seriesColor(0), 0.15) },
        ],
      },
      options: {
        ...opensJob(({ index }) => points[index].id),
        interaction: { mode: "index", intersect: false },
        scales: {
          x: axis("Job", (index) => (points[index] ? `#${points[index].id}` : null), {
            min: -0.5,
            max: points.length - 0.5,
            ticks: { precision: 0, maxTicksLimit: 14, includeBounds: false },
            grid: { display: false },
          }),
          y: axis("Median time", tickTime, { beginAtZero: true, grace: "12%" }),
        },
        plugins: {
          legend: { display: false },
          tooltip: {
            filter: (/** @type {Json} */ item) => item.datasetIndex === 0,
            callbacks: {
              title: (/** @type {Json[]} */ [item]) =>
                dateTime(points[item?.dataIndex]?.finished_at),
              label: (/** @type {Json} */ { dataIndex, raw }) =>
                `#${points[dataIndex].id}: ${time(raw.y)}`,
            },
          },
        },
      },
      plugins: [uprightMarks(flagged.flatMap((flag, x) =>
        (flag ? { x, text: flagText(flag), color: colors[x] } : [])))],
    };
  });
}
