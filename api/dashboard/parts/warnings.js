// A warning's detail says what was seen and what to do. Its code becomes a title in plain words.
import { element } from "../core/dom.js";
import { capitalized, sentence } from "../core/format.js";
import { notice } from "./widgets.js";

/** @type {Record<string, string>} */
const TITLES = {
  throttled: "The board was throttled",
  clock_changed: "A clock changed during the job",
  clock_ramping: "A clock was still rising",
  drift: "Times drifted during the job",
  noisy: "Run times are noisy",
  imprecise: "The median is less precise than asked for",
  no_event_clock: "There is no device time",
  event_times_rejected: "Some device times were left out",
  profiling_slows_runs: "The device time is too long",
  still_hot: "The board did not cool down",
  no_temperature_sensor: "There is no temperature to wait for",
  governor_not_pinned: "The clocks were not pinned",
  memory_not_pinned: "The memory's clock was not pinned",
  no_power_sensor: "The configured power sensor was not found",
  cpus_not_pinned: "The worker was not pinned to its cores",
  output_all_zero: "The output is all zeros",
  output_constant: "The output is one value throughout",
  output_saturated: "Most of the output is saturated",
  output_not_finite: "The output holds NaN or infinity",
  f16_computed_as_f32: "Half precision is only stored, not computed",
  chains_failed: "Layers could not be fused on this driver",
  labels_unused: "The labels were not used",
  labels_mismatch: "The labels do not fit the output",
  no_counters: "The GPU's counters could not be read",
  no_peaks: "There is no roofline",
  peaks_measured_again: "The device's peaks were measured again",
  peaks_exceeded: "The job beats the device's peaks",
  compiler_failed: "The driver could not compile a kernel",
  candidates_failed: "Some of the kernel's candidates failed",
  no_preprocess: "The image was not normalised",
  no_opencl: "No OpenCL device was found",
  calibrated: "These 8-bit results are for timing only",
};

/** @type {(warnings: Warning[]) => Child} */
export const warningNotices = (warnings) => warnings.length > 0 &&
  element("section", { class: "notices", "aria-label": "Warnings", "data-key": "warnings" },
    warnings.map(({ code, detail }) =>
      notice("warn", TITLES[code] ?? capitalized(code.replaceAll("_", " ")), sentence(detail))));
