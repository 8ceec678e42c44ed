import { get } from "../core/api.js";
import { div, link, patch, span } from "../core/dom.js";
import { plural } from "../core/format.js";
import { keepFresh } from "../core/live.js";
import { cancelButton, linkButton, mayWrite } from "../parts/actions.js";
import { curlLine } from "../parts/curl.js";
import { stateBadge } from "../parts/job_text.js";
import { PAGE_SIZE, choiceBar, choiceColumn, cursorOf, pager } from "../parts/lists.js";
import { suiteProgress } from "../parts/suite_progress.js";
import { codeBlock, emptyState, note, pageHeader, table, unseen, when } from "../parts/widgets.js";

const EXAMPLE = '{"job":{"model":"mobilenet"},"sweep":{"batch":[1,2,4]}}';

/** @type {number[]} */
const chosen = [];

const noSuitesYet = () => emptyState("No suites yet",
  "A suite is many jobs at once, such as one network at several batch sizes.",
  mayWrite() && linkButton("Sweep a job", "#/new?sweep=batch", "primary"),
  note("Or from a shell:"),
  codeBlock(curlLine("suites", EXAMPLE)));

/** @type {(suites: Suite[], render: () => void) => HTMLElement} */
const suiteTable = (suites, render) => table(suites, [
  choiceColumn(chosen, (/** @type {Suite} */ suite) => suite.counts.done > 0, render),
  {
    title: "Suite",
    cell: ({ id, name, total }) => [
      div("name line", link(`#/suites/${id}`, span("id", `#${id}`), " ", name ?? "Suite")),
      div("under", plural(total, "job")),
    ],
    classes: "wide",
  },
  { title: "Progress", cell: suiteProgress, classes: "bars" },
  { title: "State", cell: (suite) => stateBadge(suite.state), classes: "last-on-phone" },
  { title: "Submitted", cell: (suite) => when(suite.created_at), classes: "number optional muted" },
  {
    title: unseen("Actions"),
    cell: (suite) => cancelButton("suite", suite, "small"),
    classes: "number optional",
  },
], (suite) => suite.id);

/** @param {Page} page */
export async function suitesView(page) {
  const refresh = async () => {
    const query = { limit: PAGE_SIZE, cursor: cursorOf(page.query) };
    const { suites, next } = await get("v1/suites", query, page.signal);
    const render = () => patch(page.root,
      pageHeader("Suites", "Newest first. Tick two to compare them."),
      suites.length ? div("card", suiteTable(suites, render)) : noSuitesYet(),
      pager("/suites", page.query, next),
      choiceBar("suite", chosen, render));
    render();
  };
  await keepFresh(page, refresh, { job: (job) => job.suite !== null });
}
