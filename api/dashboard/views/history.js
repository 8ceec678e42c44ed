import { flagText, flagTone, trendChart } from "../charts/trend.js";
import { get, listJobs } from "../core/api.js";
import { div, link, patch } from "../core/dom.js";
import { plural, time } from "../core/format.js";
import { keepFresh, session } from "../core/live.js";
import { address } from "../core/router.js";
import { linkButton } from "../parts/actions.js";
import { changeList } from "../parts/comparison.js";
import { effectiveRequest, jobLink, jobName, requestDetails } from "../parts/job_text.js";
import { badge, card, emptyState, note, pageHeader, table, unseen } from "../parts/widgets.js";

/** @param {HistoryFlag} flag */
function flagCell(flag) {
  const { confirmed, changes } = flag;
  return [
    div("name",
      badge(flagTone(flag), flagText(flag)),
      confirmed === false && badge("plain", "Not confirmed yet")),
    changes.length ? changeList(changes) : div("under", "Nothing that is recorded changed."),
  ];
}

/** @param {HistorySeries} series */
function seriesCard(series) {
  const { board, device, points, flags } = series;
  const title = board && session.daemon.hub ? `${device} on ${board}` : device;
  const summary = `${plural(points.length, "job")}, the latest ${time(points.at(-1)?.wall_ms)}`;
  return card(title, summary, trendChart(series), flags.length
    ? table([...flags].reverse(), [
      { title: "Job", cell: (flag) => jobLink(flag.id) },
      { title: "What happened", cell: flagCell, classes: "wide" },
      {
        title: unseen("Actions"),
        cell: ({ previous_id: a, id: b }) => link(address("/compare", { a, b }), "Compare"),
        classes: "number",
      },
    ])
    : note("No step in time and no change of output."));
}

/** @param {Page} page */
export async function historyView(page) {
  const { query, signal } = page;
  const workload = query.get("workload");
  const board = query.get("board") ?? (session.daemon.hub ? null : session.daemon.board);
  if (!workload) {
    patch(page.root, emptyState("Choose a workload", "Open a job, and there choose History.",
      link("#/jobs", "Go to the jobs")));
    return;
  }
  const refresh = async () => {
    /** @type {[{series: HistorySeries[]}, JobList]} */
    const [{ series }, { jobs: [latest] }] = await Promise.all([
      get("v1/history", { workload, board }, signal),
      listJobs({ workload, board }, 1, signal),
    ]);
    // A workload is the same whatever the tuning, the method and the storage.
    const details = latest &&
      requestDetails({
        ...effectiveRequest(latest), tune: null, conv_method: null, storage: null, versus: null,
      });
    patch(page.root,
      pageHeader(latest ? `History of ${jobName(latest)}` : "History",
        [details, board && `on ${board}`].filter(Boolean).join(" · "),
        linkButton("List its jobs", address("/jobs", { workload, board }))),
      series.length
        ? series.sort((one, other) => other.points.length - one.points.length).map(seriesCard)
        : emptyState("No results yet", "Each finished job of this workload adds a point."));
  };
  await keepFresh(page, refresh,
    { job: (job) => job.workload === workload && job.result !== null });
}
