// A user's own kernel: each candidate against the built-in kernel, and what is wrong with any.
import { div, element } from "../../core/dom.js";
import { shape, threeDigits, time } from "../../core/format.js";
import { badge, bar, card, code, codeBlock, note, table } from "../../parts/widgets.js";

/** @type {Record<string, [Tone, string]>} */
const STATUSES = {
  passed: ["good", "Right"],
  unverified: ["plain", "Not verified"],
  wrong: ["bad", "Wrong values"],
  stray_write: ["bad", "Stray write"],
  build_failed: ["bad", "Did not build"],
  refused: ["bad", "Launch refused"],
};

/** @typedef {Candidate & {number: number}} Row */

/** @type {(row: Row) => Child} */
const fault = ({ number, status, detail }) => detail &&
  (status === "build_failed"
    ? element("details", { class: "note", "data-key": number },
      element("summary", {}, `Candidate ${number}: the build's log`), codeBlock(detail))
    : note(`Candidate ${number}: ${detail}.`));

/** @type {(title: string, kernel?: UserKernel) => Child} */
export function candidatesCard(title, kernel) {
  if (!kernel) return null;
  const rows = kernel.candidates.map((candidate, index) => ({ ...candidate, number: index + 1 }));
  const longest = Math.max(...rows.map(({ ratio, detail }) => (detail ? 0 : ratio ?? 0)));
  const signature = kernel.arguments.map((each) => `${each.name} ${shape(each.shape)}`).join(", ");
  return card(title, `${kernel.name}(${signature})`,
    div("dense", table(rows, [
      { title: "No.", cell: ({ number }) => String(number), classes: "number" },
      { title: "Options", cell: ({ options }) => options && code(options), classes: "wide" },
      { title: "Global", cell: ({ global }) => shape(global), classes: "number optional" },
      { title: "Local", cell: ({ local }) => (local ? shape(local) : "auto"), classes: "number" },
      { title: "Time", cell: (row) => time(row.wall_ms), classes: "number optional" },
      { title: "Built-in", cell: (row) => time(row.builtin_wall_ms), classes: "number optional" },
      { title: "Ratio", cell: ({ ratio }) => threeDigits(ratio), classes: "number" },
      {
        title: "",
        cell: ({ ratio, detail }) => !detail && bar((ratio ?? 0) / longest),
        classes: "bars optional",
      },
      {
        title: "Status",
        cell: ({ status, number }) => (number - 1 === kernel.best
          ? badge("active", "Best")
          : badge(...STATUSES[status])),
      },
    ])),
    note("A ratio is a candidate's wall time over that of the built-in ",
      code(kernel.builtin.variant), ", which took turns with it. Under 1 is faster."),
    rows.map(fault));
}
