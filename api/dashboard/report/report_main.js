// Shows the one view that a saved report holds, with when it was made and where its jobs ran.
import { append, div, element, span } from "../core/dom.js";
import { dateTime } from "../core/format.js";
import { session } from "../core/live.js";
import { viewAt } from "../core/router.js";
import { report } from "../core/saved.js";
import { applyTheme } from "../core/theme.js";
import { environmentCards } from "../parts/environment.js";
import { emptyState } from "../parts/widgets.js";
import { ROUTES } from "../routes.js";

/** @param {Report} saved */
async function show({ view, created_at: createdAt, answers }) {
  session.daemon = { ...answers["v1/daemon"], read_only: true };
  const { board, version } = session.daemon;
  const main = element("main");
  append(document.body,
    element("header", { class: "top" }, div("inside",
      element("strong", {}, "nnbenchd report"),
      span("muted", `Saved ${dateTime(createdAt)} from ${board}`))),
    main,
    element("footer", {}, `nnbenchd ${version}`));
  const root = await viewAt(ROUTES, view, new AbortController().signal)
    .catch((error) => emptyState("This report could not be shown", error.message));
  const jobs = Object.values(answers).flatMap((answer) => answer.jobs ?? answer);
  append(main, div("view", root,
    !root.querySelector("[aria-label=Environment]") && environmentCards(jobs)));
  const heading = [...root.querySelector("h1")?.childNodes ?? []].map((part) => part.textContent);
  document.title = `${heading.join(" ")} · ${board}`;
}

applyTheme();
if (report) await show(report);
