import { div, span } from "../../core/dom.js";
import { count, percent, plural, real, threeDigits, time } from "../../core/format.js";
import { arithmeticUnit, uncertainty } from "../../parts/job_text.js";
import { rateFigures } from "../../parts/token_rates.js";
import { card, facts, figure, table } from "../../parts/widgets.js";

/** @type {Record<string, string>} */
const STOP_REASONS = {
  runs: "as asked for",
  precision: "until the median was precise enough",
  max_seconds: "until the time was up",
};

/** @type {[string, Exclude<keyof Statistics, "ci95">][]} */
const STATISTICS = [
  ["Fastest", "min"],
  ["Median", "median"],
  ["Mean", "mean"],
  ["90th percentile", "p90"],
  ["99th percentile", "p99"],
  ["Slowest", "max"],
  ["Standard deviation", "stddev"],
];

/** @param {Result["verify"]} verify */
function verification({ status, max_abs_error: error, tolerance, layer, reason }) {
  if (status === "skipped") {
    return figure("Output", span("muted", "Unchecked"), reason ?? "verify was off");
  }
  if (status === "failed") {
    return figure("Output", span("bad", "Wrong"), layer ? `first in ${layer}` : "see the error");
  }
  return figure("Output", span("good", "Verified"),
    error === 0 ? "exact" : `off by ${real(error)}, within ${real(tolerance)}`);
}

/** @type {(job: Job, result: Result) => HTMLElement} */
export function headlineFigures(job, { timing, work, verify, llm }) {
  if (llm) return div("card figures", rateFigures(llm), verification(verify));
  const { wall_ms: wall, device_ms: device } = timing;
  const perSecond = 1000 / wall.median;
  const [rate, rateUnit] = work.macs ? [2 * work.macs, arithmeticUnit(job)] : [work.bytes, "GB/s"];
  const spread = uncertainty(wall);
  return div("card figures",
    figure("Median time", time(wall.median),
      spread ? `${spread} at 95% confidence` : plural(timing.runs, "run")),
    device
      ? figure("On the device", time(device.median),
        `${percent(device.median / wall.median)} of the wall time`)
      : figure("Slowest 1%", time(wall.p99),
        `${threeDigits(wall.p99 / wall.median)}× the median`),
    figure("Throughput", [threeDigits(rate * perSecond / 1e9), span("unit", rateUnit)],
      `${perSecond < 1000 ? threeDigits(perSecond) : count(perSecond)} runs a second`),
    verification(verify));
}

/** @param {Result} result */
export function timingCard({ timing, setup_ms: setup, sustained }) {
  const { wall_ms: wall, device_ms: device, cold } = timing;
  const rows = STATISTICS.map(([name, member]) =>
    ({ name, wall: wall[member], device: device?.[member] }));
  if (cold) rows.push({ name: "Cold run", wall: cold.wall_ms, device: cold.device_ms ?? NaN });
  const preparation = Object.entries({ compiling: setup.compile, tuning: setup.tune })
    .filter(([, spent]) => spent).map(([what, spent]) => `, ${time(spent)} ${what}`);
  return card("Timing", null,
    div("dense", table(rows, [
      { title: "One run", cell: (row) => row.name, classes: "wide" },
      { title: "Wall", cell: (row) => time(row.wall), classes: "number" },
      device !== null && { title: "Device", cell: (row) => time(row.device), classes: "number" },
    ])),
    facts([
      ["Measured", `${plural(timing.runs, "run")}, ${STOP_REASONS[timing.stopped_by] ?? ""}`],
      ["Set-up", time(setup.total) + preparation.join("")],
      ["Sustained", sustained &&
        `${time(sustained.first_ms)} at first and ${time(sustained.last_ms)} at the end`],
    ]));
}
