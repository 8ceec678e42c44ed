// An A/B job: the verdict, what each side is, and how their outputs differ.
import { div } from "../../core/dom.js";
import { UNKNOWN, jsonText, real, shape, threeDigits, time } from "../../core/format.js";
import { sideMark, verdictPanel } from "../../parts/comparison.js";
import { jobDetails, jobName, uncertainty } from "../../parts/job_text.js";
import { card, code, columns, note, table } from "../../parts/widgets.js";

/** @type {(side: "a" | "b", job: Job, result: Result, more?: Child) => HTMLElement} */
const contender = (side, job, { timing, verify }, more) =>
  div("card contender", sideMark(side),
    div("", div("name", jobName(job)),
      div("muted", [jobDetails(job), `verification ${verify.status}`].filter(Boolean).join(" · ")),
      div("muted", more)),
    div("figure", div("value", time(timing.wall_ms.median)),
      div("detail", uncertainty(timing.wall_ms))));

/** @param {OutputDifference} difference */
function differenceText({ shapes, elements, differing }) {
  if (shapes) return `Not comparable: ${shapes.map(shape).join(" and ")}`;
  return differing ? `${differing} of ${elements} values differ` : "Identical";
}

/** @param {OutputDifference[]} differences */
const differenceCard = (differences) => card("B's outputs against A's", null,
  table(differences, [
    { title: "Output", classes: "wide",
      cell: (output) => [div("name line", output.name), div("under", differenceText(output))] },
    { title: "Largest error", cell: (output) => real(output.max_abs_error), classes: "number" },
    { title: "Signal to noise", classes: "number",
      cell: ({ snr_db: snr }) => (typeof snr === "number" ? `${threeDigits(snr)} dB` : UNKNOWN) },
  ]),
  note("Value by value, with 8-bit codes as the real numbers that they stand for."));

/** @type {(job: Job, result: Result) => Child} */
export function versusSection(job, result) {
  const { versus } = result;
  if (!versus) return null;
  const changes = Object.entries(job.request.versus).filter(([, value]) => value !== null)
    .map(([name, value]) => `${name}=${jsonText(value)}`);
  return [
    verdictPanel({ ...versus, same_workload: versus.result.workload === result.workload }),
    columns(
      contender("a", { ...job, request: { ...job.request, versus: null } }, result,
        "Single figures below are for this side."),
      contender("b", { ...job, request: versus.request, native: null }, versus.result,
        changes.length ? ["A with ", code(changes.join(" "))] : "The same as A.")),
    versus.differences && differenceCard(versus.differences),
  ];
}
