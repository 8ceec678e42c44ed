import { ApiError, get, post } from "../../core/api.js";
import { append, div, element, patch } from "../../core/dom.js";
import { sentence } from "../../core/format.js";
import { session } from "../../core/live.js";
import { navigate } from "../../core/router.js";
import { copyButton, mayWrite } from "../../parts/actions.js";
import { curlLine } from "../../parts/curl.js";
import { card, codeBlock, emptyState, pageHeader, switcher } from "../../parts/widgets.js";
import { withoutDefaults } from "./draft.js";
import { clearErrors, field, showError } from "./fields.js";
import { formSections, startFrom, sweepOf } from "./sections.js";

/** @typedef {import("./sections.js").Catalog} Catalog */
/** @typedef {import("./sections.js").Draft} Draft */

const KINDS = { model: "Network", op: "Operator", json: "JSON" };
const FIRST_CHOICES = { model: "mobilenet", op: "conv2d" };
const SUITE_MEMBERS = ["job", "jobs", "layers_of"];

/** @type {(signal: AbortSignal) => Promise<Catalog>} */
async function loadCatalog(signal) {
  const [{ ops }, { models }, { devices }, { files }, { components }] = await Promise.all(
    ["v1/ops", "v1/models", "v1/devices", "v1/files", "openapi.json"]
      .map((path) => get(path, {}, signal)));
  return { ops, models, devices, files, fields: components.schemas.JobRequest.properties };
}

/** @type {(text: string) => JsonObject | null} */
function parseObject(text) {
  try {
    const value = JSON.parse(text);
    return typeof value === "object" && !Array.isArray(value) ? value : null;
  } catch {
    return null;
  }
}

/** @type {(draft: Draft) => JsonObject} */
function bodyOf(draft) {
  const sweep = sweepOf(draft);
  const name = draft.suiteName.trim() || undefined;
  return sweep ? { name, job: draft.request, sweep } : draft.request;
}

/**
 * Text that is not JSON is sent as it is, since the daemon says where it goes wrong.
 * @type {(draft: Draft) => {route: "jobs" | "suites", body: string}}
 */
function submissionOf(draft) {
  const isText = draft.kind === "json";
  const value = isText ? parseObject(draft.text) : bodyOf(draft);
  const isSuite = value && SUITE_MEMBERS.some((name) => name in value);
  return { route: isSuite ? "suites" : "jobs", body: isText ? draft.text : JSON.stringify(value) };
}

/** @type {(draft: Draft, catalog: Catalog, kind: string) => void} */
function changeKind(draft, catalog, kind) {
  const typed = draft.kind === "json" && parseObject(draft.text);
  if (typed && (typed.op || typed.model) && !typed.layers_of) draft.request = typed;
  draft.kind = kind;
  if (kind !== "model" && kind !== "op") {
    draft.text = JSON.stringify(bodyOf(draft), null, 2);
  } else if (!(kind in draft.request)) {
    const entries = kind === "model" ? catalog.models : catalog.ops;
    const first = entries.find(({ name }) => name === FIRST_CHOICES[kind]) ?? entries[0];
    startFrom(draft, first.example);
  }
}

/** @type {(page: Page, catalog: Catalog) => Promise<Draft>} */
async function firstDraft({ query, signal }, catalog) {
  const path = query.get("sweep") ?? "";
  const sweeps = [{ path, values: path === "batch" ? "1, 2, 4" : "" }, { path: "", values: "" }];
  /** @type {Draft} */
  const draft = { kind: "", request: {}, example: {}, sweeps, suiteName: "", text: "" };
  let kind = query.get("kind") ?? "model";
  const model = catalog.models.find(({ name }) => name === query.get("model"));
  if (model) startFrom(draft, model.example);
  if (query.has("from")) {
    /** @type {Job} */
    const { request } = await get(`v1/jobs/${Number(query.get("from"))}`, {}, signal);
    const entry = [...catalog.ops, ...catalog.models].find(({ name }) =>
      name === (request.op ?? request.model));
    // These two always stay: a model file's defaults are its own, not the schema's.
    const properties = { ...catalog.fields, dtype: {}, layout: {}, params: entry?.params ?? {} };
    draft.request = withoutDefaults({ ...request, lease: null }, { properties });
    kind = ["model", "op"].find((name) => name in draft.request) ?? "json";
  }
  changeKind(draft, catalog, kind in KINDS ? kind : "model");
  return draft;
}

/** @param {Draft} draft */
function jsonEditor(draft) {
  const editor = element("textarea", {
    rows: 18,
    spellcheck: "false",
    oninput: () => Object.assign(draft, { text: editor.value }),
  }, draft.text);
  return div("card", field("", editor, {
    label: "Request",
    help: "Any job, such as a graph or a ck-nntest program, or a suite.",
  }));
}

/**
 * A suite's errors point into `job`, or at a swept path.
 * @type {(draft: Draft, pointer: string) => string}
 */
function pointerInForm({ sweeps }, pointer) {
  const [, first, path] = pointer.split("/");
  if (first !== "sweep") return pointer.replace(/^\/job(?=\/)/, "");
  return `/sweep/${Math.max(0, sweeps.findIndex((sweep) => sweep.path.trim() === path))}/values`;
}

/** @type {(form: HTMLElement, draft: Draft) => Promise<string>} what to say beside the button */
async function submit(form, draft) {
  clearErrors(form);
  const { route, body } = submissionOf(draft);
  try {
    const { id, total } = await post(`v1/${route}`, body);
    if (!id) return `That dry run has ${total} jobs. Take out dry_run to queue them.`;
    if (form.isConnected) navigate(`/${route}/${id}`);
    return "";
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const { pointer, message } = error;
    const located = draft.kind === "json" && pointer ? `${pointer}: ${message}` : message;
    return showError(form, pointerInForm(draft, pointer), located) ? "" : sentence(message);
  }
}

/** @type {(catalog: Catalog, draft: Draft) => Child} */
function buildForm(catalog, draft) {
  const header = div("");
  const sections = div("view");
  const summary = div("summary");
  let problem = "";
  let sending = false;

  const renderSummary = () => {
    const { route, body } = submissionOf(draft);
    const line = curlLine(route, body);
    patch(summary, card("Request", copyButton("the curl command", line),
      codeBlock(line),
      element("p", { class: "error", role: "alert" }, problem),
      element("button", { class: "button primary large", "aria-disabled": String(sending) },
        route === "jobs" ? "Run job" : "Run suite")));
  };
  const rebuild = () => {
    const focused = sections.contains(document.activeElement) && document.activeElement?.id;
    patch(header, pageHeader("New job", "Fields left empty take their defaults.",
      switcher("Kind of job", KINDS, draft.kind, (kind) => {
        if (kind !== draft.kind) changeKind(draft, catalog, kind);
        rebuild();
      })));
    sections.replaceChildren();
    append(sections,
      draft.kind === "json" ? jsonEditor(draft) : formSections({ catalog, draft, rebuild }));
    if (focused) document.getElementById(focused)?.focus();
    renderSummary();
  };
  /** @param {Event} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    if (sending) return;
    sending = true;
    renderSummary();
    problem = await submit(form, draft).finally(() => {
      sending = false;
    });
    renderSummary();
  };
  const form = element("form", { class: "job-form", onsubmit, oninput: renderSummary },
    sections, summary);
  rebuild();
  return [header, form];
}

/** @param {Page} page */
export async function newJobView(page) {
  if (!mayWrite()) {
    append(page.root, emptyState("Jobs cannot be started here", session.daemon.hub
      ? "This daemon is a hub: it collects results, and has no devices."
      : "Your token is read-only. Forget it, at the foot of the page, to enter another."));
    return;
  }
  const catalog = await loadCatalog(page.signal);
  append(page.root, buildForm(catalog, await firstDraft(page, catalog)));
}
