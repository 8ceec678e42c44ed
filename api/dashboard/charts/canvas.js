// The element that holds a Chart.js chart, and the look that all charts share.
import "../chart.min.js"; // added by the build; it sets window.Chart
import { element } from "../core/dom.js";
import { report } from "../core/saved.js";
import { themeColor } from "../core/theme.js";
import { note } from "../parts/widgets.js";

/** The options below are those of version 3, which version 4 still reads. */
const OLDEST_CHART_JS = 3;

export const SERIES_COLORS = 8;

/** @type {(index: number) => string} */
export const seriesColor = (index) => themeColor(`series-${index % SERIES_COLORS + 1}`);

/** @type {(color: string, opacity: number) => string} */
export const faded = (color, opacity) =>
  color + Math.round(opacity * 255).toString(16).padStart(2, "0");

/** @param {Json} Chart */
function applyLook({ defaults }) {
  const { fontFamily } = getComputedStyle(document.body);
  Object.assign(defaults, {
    animation: false,
    maintainAspectRatio: false,
    color: themeColor("muted"),
    borderColor: themeColor("line"),
  });
  Object.assign(defaults.font, { family: fontFamily, size: 11 });
  Object.assign(defaults.plugins.legend, { position: "top", align: "end" });
  Object.assign(defaults.plugins.legend.labels, { boxWidth: 9, boxHeight: 9 });
  Object.assign(defaults.plugins.tooltip, { displayColors: false, padding: 8 });
}

/** Draws while it is in the document, and again when the theme or its description changes. */
class ChartBox extends HTMLElement {
  constructor() {
    super();
    /** @type {() => JsonObject} */
    this.configure = () => ({});
    /** @type {Json} */
    this.chart = null;
    this.draw = this.draw.bind(this);
  }

  get describe() {
    return this.configure;
  }

  set describe(configure) {
    this.configure = configure;
    if (this.isConnected) this.draw();
  }

  connectedCallback() {
    addEventListener("themechange", this.draw);
    this.draw();
  }

  disconnectedCallback() {
    removeEventListener("themechange", this.draw);
    this.chart?.destroy();
    this.chart = null;
  }

  draw() {
    const { Chart } = window;
    if (!(parseInt(Chart?.version, 10) >= OLDEST_CHART_JS)) {
      this.replaceChildren(note(`Charts need a build with Chart.js ${OLDEST_CHART_JS} or later.`));
      return;
    }
    this.chart?.destroy();
    const canvas = element("canvas");
    this.replaceChildren(canvas);
    applyLook(Chart);
    this.chart = new Chart(canvas, this.configure());
  }
}

customElements.define("chart-box", ChartBox);

/**
 * @param {string} label what a screen reader says in its place
 * @param {() => JsonObject} describe gives the configuration, in the current theme's colours
 * @param {string} classes
 */
export function chart(label, describe, classes = "") {
  const box = new ChartBox();
  box.describe = describe;
  box.className = classes;
  box.setAttribute("role", "img");
  box.setAttribute("aria-label", label);
  return box;
}

/**
 * @param {string | null} title
 * @param {(value: number) => string | null} tickText
 * @param {JsonObject} more
 */
export const axis = (title, tickText, { ticks = {}, grid = {}, ...more } = {}) => ({
  type: "linear",
  title: { display: title !== null, text: title },
  ticks: { maxTicksLimit: 6, maxRotation: 0, callback: tickText, ...ticks },
  grid: { drawBorder: false, tickColor: "transparent", ...grid },
  ...more,
});

/**
 * A plugin that draws dashed upright lines, each with a word at its top.
 * @param {{x: number, text: string, color: string}[]} marks
 */
export const uprightMarks = (marks) => ({
  id: "uprightMarks",
  /** @param {Json} chartInstance */
  afterDatasetsDraw({ ctx: pen, chartArea: area, scales }) {
    pen.save();
    pen.font = `11px ${getComputedStyle(document.body).fontFamily}`;
    pen.textBaseline = "top";
    pen.setLineDash([3, 3]);
    let freeFrom = -Infinity;
    for (const { x, text, color } of marks) {
      const at = scales.x.getPixelForValue(x);
      if (at < area.left || at > area.right) continue;
      pen.strokeStyle = pen.fillStyle = color;
      pen.beginPath();
      pen.moveTo(at, area.top);
      pen.lineTo(at, area.bottom);
      pen.stroke();
      const { width } = pen.measureText(text);
      const left = at + width + 5 > area.right ? at - width - 5 : at + 5;
      if (left < freeFrom) continue;
      pen.fillText(text, left, area.top + 2);
      freeFrom = left + width + 5;
    }
    pen.restore();
  },
});

/**
 * Options that open a job when its point is clicked.
 * @param {(item: {datasetIndex: number, index: number}) => number} jobOf
 */
export const opensJob = (jobOf) => (report ? {} : {
  /** @type {(event: Json, items: Json[]) => void} */
  onClick(_event, [item]) {
    if (item) location.hash = `#/jobs/${jobOf(item)}`;
  },
  /** @type {(event: Json, items: Json[]) => void} */
  onHover(event, items) {
    event.native.target.style.cursor = items.length ? "pointer" : "";
  },
});
