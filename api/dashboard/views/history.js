import { flagText, flagTone, trendChart } from "../charts/trend.js";
import { get, listJobs } from "../core/api.js";
import { div, link, patch } from "../core/dom.js";
import { plural, time } from "../core/format.js";
import { keepFresh, session } from "../core/live.js";
import { address } from "../core/router.js";
import { linkButton } from "../parts/actions.js";
import { changeList, outputChangeList } from "../parts/comparison.js";
import { effectiveRequest, jobLink, jobName, requestDetails } from "../parts/job_text.js";
import { ratesText } from "../parts/token_rates.js";
import { badge, card, emptyState, note, pageHeader, table, unseen } from "../parts/widgets.js";

/** @param {HistoryFlag} flag */
function flagCell(flag) {
  const { confirmed, changes } = flag;
  return [
    div("name",
      badge(flagTone(flag), flagText(flag)),
      confirmed === false && badge("plain", "Not confirmed yet")),
    outputChangeList(flag.output_differences),
    changes.length ? changeList(changes) : div("under", "Nothing that is recorded changed."),
  ];
}

/**
 * The flags, and what else is worth knowing of a job that has none. The newest come first.
 * @param {HistorySeries} series
 */
function eventsOf({ points, flags }) {
  const flagged = flags.map((flag) => ({ a: flag.previous_id, b: flag.id, cell: flagCell(flag) }));
  const others = points.flatMap(({ id, changes, outputs_match: match }, index) => {
    const isFlagged = flags.some((flag) => flag.id === id);
    const unflagged = !isFlagged && changes;
    if (!unflagged && match !== null) return [];
    const cell = [
      div("name", unflagged && badge("plain", "No step in time"),
        match === null && badge("plain", "Outputs not compared")),
      unflagged && changeList(unflagged),
    ];
    return { a: points[index - 1].id, b: id, cell };
  });
  return [...flagged, ...others].sort((one, other) => one.b - other.b).reverse();
}

/** @param {HistorySeries} series */
function seriesCard(series) {
  const { board, device, points } = series;
  const title = board && session.daemon.hub ? `${device} on ${board}` : device;
  const { llm, wall_ms: ms } = points.at(-1) ?? {};
  const summary = `${plural(points.length, "job")}, the latest ${llm ? ratesText(llm) : time(ms)}`;
  const events = eventsOf(series);
  return card(title, summary, trendChart(series), events.length
    ? table(events, [
      { title: "Job", cell: ({ b }) => jobLink(b) },
      { title: "What happened", cell: ({ cell }) => cell, classes: "wide" },
      {
        title: unseen("Actions"),
        cell: ({ a, b }) => link(address("/compare", { a, b }), "Compare"),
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
  /** @type {string | undefined} */
  let model;
  const refresh = async () => {
    const { jobs: [latest] } = await listJobs({ workload, board }, 1, signal);
    // Asked for by a job, a history follows its model across retraining, but keeps to one board.
    const subject = latest && board ? { job: latest.id } : { workload };
    /** @type {{series: HistorySeries[]}} */
    const { series } = await get("v1/history", { ...subject, board }, signal);
    model = latest?.request.model;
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
  await keepFresh(page, refresh, {
    job: (job) => job.result !== null &&
      (job.workload === workload || (!!model && job.request.model === model)),
  });
}
