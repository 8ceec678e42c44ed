// The form's sections. Parameters, choices, defaults and help all come from the daemon.
import { div, element } from "../../core/dom.js";
import { card } from "../../parts/widgets.js";
import { parseValue, setValue } from "./draft.js";
import { field, schemaField, select, uploadButton } from "./fields.js";

/**
 * @typedef {object} Catalog
 * @property {Runnable[]} ops
 * @property {Runnable[]} models
 * @property {Device[]} devices
 * @property {{name: string}[]} files
 * @property {Record<string, Schema>} fields those of a job
 *
 * @typedef {object} Draft
 * @property {string} kind model, op or json
 * @property {JsonObject} request
 * @property {JsonObject} example what the request started from
 * @property {{path: string, values: string}[]} sweeps
 * @property {string} suiteName
 * @property {string} text what the JSON editor holds
 *
 * @typedef {{catalog: Catalog, draft: Draft, rebuild: () => void}} Form
 */

const FILE_FIELDS = ["image", "labels", "weights"];
const MAIN_FIELDS = ["dtype", "layout", "tune", "tags", "profile", "verify"];
/** What belongs to one model or operator, and goes when another is chosen. */
const WORKLOAD_FIELDS =
  ["op", "model", "graph", "ck", "input", "inputs", "params", "tensors", "kernel", "llm"];
const MODEL_FIELDS = ["batch", "preprocess", ...FILE_FIELDS];

/**
 * Keeps what the user has set, such as the type, but not what the last example brought.
 * @type {(draft: Draft, example: JsonObject) => void}
 */
export function startFrom(draft, example) {
  const stale = [...WORKLOAD_FIELDS, ...example.model ? [] : MODEL_FIELDS];
  const kept = Object.entries(draft.request).filter(([name, value]) =>
    !stale.includes(name) && value !== draft.example[name]);
  draft.example = example;
  draft.request = { ...structuredClone(example), ...Object.fromEntries(kept) };
}

/** @type {(form: Form, names: string[]) => Child} */
const jobFields = ({ catalog, draft }, names) =>
  names.map((name) => schemaField(draft.request, `/${name}`, catalog.fields[name]));

/** @type {(form: Form, parent: string, schema: Schema | undefined) => Child} */
const memberFields = ({ draft }, parent, schema) => Object.entries(schema?.properties ?? {})
  .map(([name, member]) => schemaField(draft.request, `/${parent}/${name}`, member));

/** @type {(title: string, open: boolean, ...fields: Child[]) => HTMLElement} */
const foldedCard = (title, open, ...fields) =>
  element("details", { class: "card", open }, element("summary", {}, title), div("fields", fields));

/** @type {(form: Form) => boolean} */
const runsUpload = ({ catalog, draft }) => draft.kind === "model" &&
  !catalog.models.find(({ name }) => name === draft.request.model)?.builtin;

/** @type {(form: Form) => boolean} */
const runsLanguageModel = ({ draft: { kind, request } }) =>
  kind === "model" && ("llm" in request || /\.gguf$/i.test(request.model));

/** @type {(form: Form) => string[]} */
function shapeFields(form) {
  if (runsLanguageModel(form)) return [];
  if (form.draft.kind !== "model") return ["input"];
  return runsUpload(form) ? ["batch", "input", "inputs"] : ["batch"];
}

/** @param {Form} form */
function workloadCard(form) {
  const { catalog, draft, rebuild } = form;
  const isModel = draft.kind === "model";
  const entries = isModel ? catalog.models : catalog.ops;
  const current = draft.request[draft.kind];
  const entry = entries.find(({ name }) => name === current);
  /** @param {string} name */
  const choose = (name) => {
    // An upload may be new to the list.
    if (!entries.some((one) => one.name === name)) entries.push({ name, example: { model: name } });
    startFrom(draft, entries.find((one) => one.name === name)?.example ?? {});
    rebuild();
  };
  /** @param {string} name may be only the data that the chosen model lacked */
  const chooseUpload = (name) => (/[._]data$/.test(name) ? rebuild() : choose(name));
  return card("What to run", null, div("fields",
    field(`/${draft.kind}`, select(entries.map(({ name }) => [name, name]), current, choose), {
      help: entry?.summary ?? "An uploaded file. Upload an ONNX model and its data together.",
      beside: isModel && uploadButton("a .tflite, .onnx or .gguf model", chooseUpload, true),
      classes: "full",
    }),
    jobFields(form, shapeFields(form)),
    runsLanguageModel(form) && memberFields(form, "llm", catalog.fields.llm),
    memberFields(form, "params", entry?.params)));
}

/** @param {Form} form */
function runCard(form) {
  const { catalog: { devices }, draft } = form;
  /** @type {[string, string][]} */
  const choices = devices.map(({ id, name }) => [id, `${id}: ${name}`]);
  const usual = devices.find((device) => device.default);
  const control = select([["", `Default (${usual?.id})`], ...choices], draft.request.device ?? "",
    (id) => setValue(draft.request, "/device", id || undefined));
  // An uploaded model has a type and a layout of its own.
  const uploaded = runsUpload(form);
  return card("How to run it", null, div("fields",
    field("/device", control, { classes: "full" }),
    MAIN_FIELDS.map((name) => {
      const schema = form.catalog.fields[name];
      const own = uploaded && (name === "dtype" || name === "layout");
      return schemaField(draft.request, `/${name}`, {
        ...schema,
        ...own && { default: "its own" },
        ...name === "tags" && { description: "Separated by commas." },
      });
    })));
}

/** @type {(form: Form, name: string) => HTMLElement} */
function fileField({ catalog: { files, fields }, draft, rebuild }, name) {
  /** @param {string} file */
  const choose = (file) => setValue(draft.request, `/${name}`, file || undefined);
  /** @type {[string, string][]} */
  const choices = files.map((file) => [file.name, file.name]);
  return field(`/${name}`, select([["", "None"], ...choices], draft.request[name] ?? "", choose), {
    help: fields[name].description,
    classes: "full",
    beside: uploadButton(name, (file) => {
      if (!files.some((known) => known.name === file)) files.push({ name: file });
      choose(file);
      rebuild();
    }),
  });
}

/** @param {Draft} draft */
function sweepFields({ sweeps }) {
  return sweeps.map((sweep, index) => {
    /** @type {(member: "path" | "values", placeholder: string) => HTMLElement} */
    const input = (member, placeholder) => element("input", {
      value: sweep[member],
      placeholder,
      autocapitalize: "off",
      oninput: (/** @type {Json} */ event) =>
        Object.assign(sweep, { [member]: event.target.value }),
    });
    return [
      field(`/sweep/${index}/path`, input("path", index ? "dtype" : "batch"), {
        label: index ? "Second field" : "Field",
        help: index ? "Every combination is run." : "A dotted path, such as params.stride.",
      }),
      field(`/sweep/${index}/values`, input("values", index ? "f32, qasymm8" : "1, 2, 4"),
        { label: index ? "Its values" : "Values", help: "Separated by commas." }),
    ];
  });
}

/** @param {Draft} draft */
const suiteNameField = (draft) => field("/name", element("input", {
  value: draft.suiteName,
  oninput: (/** @type {Json} */ event) => Object.assign(draft, { suiteName: event.target.value }),
}), { label: "Suite name", help: "Shown in the lists of suites." });

/**
 * The `sweep` of a suite, or null for a single job.
 * @param {Draft} draft
 */
export function sweepOf({ sweeps }) {
  const given = sweeps.filter(({ path, values }) => path.trim() || values.trim());
  return given.length === 0 ? null : Object.fromEntries(given.map(({ path, values }) =>
    [path.trim(), parseValue(values, { type: "array" }) ?? []]));
}

/**
 * @param {Form} form
 * @returns {Child}
 */
export function formSections(form) {
  const { catalog, draft } = form;
  const isModel = draft.kind === "model";
  const placed = ["op", "model", "graph", "ck", "params", "device", "measure", ...MAIN_FIELDS,
    ...MODEL_FIELDS, "inputs", "llm", ...runsLanguageModel(form) ? ["input"] : shapeFields(form)];
  const rest = Object.keys(catalog.fields).filter((name) => !placed.includes(name));
  /** @type {(names: string[]) => boolean} */
  const anySet = (names) => names.some((name) => name in draft.request);
  return [
    workloadCard(form),
    runCard(form),
    isModel && !runsLanguageModel(form) && foldedCard("Image, labels and weights",
      anySet(FILE_FIELDS),
      FILE_FIELDS.map((name) => fileField(form, name)), jobFields(form, ["preprocess"])),
    foldedCard("Measuring", anySet(["measure"]),
      memberFields(form, "measure", catalog.fields.measure)),
    foldedCard("Sweep", sweepOf(draft) !== null, sweepFields(draft), suiteNameField(draft)),
    foldedCard("Everything else", anySet(rest), jobFields(form, rest)),
  ];
}
