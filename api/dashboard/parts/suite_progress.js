import { div } from "../core/dom.js";
import { whole } from "../core/format.js";
import { STATE_TONES } from "./job_text.js";
import { bar } from "./widgets.js";

/** @type {State[]} */
const ORDER = ["done", "failed", "cancelled", "running", "queued"];

/** @param {Suite} suite */
export function suiteProgress({ counts, total }) {
  const present = ORDER.filter((state) => counts[state] > 0);
  return div("progress",
    div("track", present.map((state) =>
      state !== "queued" && bar(counts[state] / total, STATE_TONES[state]))),
    div("under", present.map((state) => `${whole(counts[state])} ${state}`).join(" · ")));
}
