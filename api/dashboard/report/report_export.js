// Saves the open view as one file, like the one that `nnbench --output FILE.html` writes.
import { recordAnswers, send } from "../core/api.js";
import { session } from "../core/live.js";
import { viewAt } from "../core/router.js";
import { button, saveFile } from "../parts/actions.js";
import { ROUTES } from "../routes.js";

/**
 * It builds the view once more, unseen, and keeps whatever that fetches.
 * @param {string} fileName
 */
async function exportReport(fileName) {
  const view = location.hash;
  const visit = new AbortController();
  const answers = await recordAnswers(() => viewAt(ROUTES, view, visit.signal))
    .finally(() => visit.abort());
  const { board, version, hub } = session.daemon;
  answers["v1/daemon"] = { board, version, hub };
  // Without a "<", no name can end the script element.
  const data = JSON.stringify({ view, created_at: new Date().toISOString(), answers })
    .replaceAll("<", "\\u003c");
  const shell = await (await send("dashboard/report.html")).blob();
  saveFile(new Blob([shell, `<script type="application/json" id="report">${data}</script>\n`],
    { type: "text/html" }), fileName);
}

/** @type {(name: string) => Node} */
export const reportButton = (name) => button("Export report", () => exportReport(`${name}.html`));
