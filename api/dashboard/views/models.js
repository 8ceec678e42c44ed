// The uploaded models, and what is in one of them.
import { ApiError, get, isUnreachable, send } from "../core/api.js";
import { div, element, link, patch } from "../core/dom.js";
import { bytes, count, sentence, shape, whole } from "../core/format.js";
import { keepFresh } from "../core/live.js";
import { address, navigate } from "../core/router.js";
import { button, linkButton, mayWrite } from "../parts/actions.js";
import { card, emptyState, facts, notice, pageHeader, table, unseen, when }
  from "../parts/widgets.js";
import { uploadButton } from "./new_job/fields.js";

/** @type {(tensors: ModelTensor[]) => Child} */
const tensorList = (tensors) =>
  tensors.map((tensor) => div("", `${tensor.name}: ${shape(tensor.shape)}, ${tensor.dtype}`));

/** @param {Layer[]} layers */
function operatorCounts(layers) {
  const counts = new Map();
  for (const { op } of layers) counts.set(op, (counts.get(op) ?? 0) + 1);
  counts.delete("input");
  counts.delete("output");
  return [...counts].sort((one, other) => other[1] - one[1])
    .map(([op, number]) => `${whole(number)} ${op}`).join(", ");
}

/**
 * The daemon reads the whole file for this, so it is asked about one model at a time.
 * @type {(name: string, signal: AbortSignal) => Promise<Child>}
 */
async function description(name, signal) {
  try {
    /** @type {Model} */
    const { inputs, outputs, layers, work } =
      await get(`v1/models/${encodeURIComponent(name)}`, {}, signal);
    return card(name, null, facts([
      ["Inputs", tensorList(inputs)],
      ["Outputs", tensorList(outputs)],
      ["Layers", operatorCounts(layers)],
      ["Work", `${count(work.macs)} multiply-accumulates`],
      ["Parameters", count(work.params)],
    ]));
  } catch (error) {
    if (!(error instanceof ApiError) || isUnreachable(error)) throw error;
    return notice("warn", `${name} cannot be described`, sentence(error.message));
  }
}

/** @type {(name: string, onDeleted: () => Promise<void>) => Child} */
function modelActions(name, onDeleted) {
  const remove = async () => {
    if (!confirm(`Delete ${name}? Its results stay.`)) return;
    await send(`v1/files/${encodeURIComponent(name)}`, { method: "DELETE" });
    await onDeleted();
  };
  return div("actions row-actions",
    linkButton("Jobs", address("/jobs", { model: name }), "small"),
    mayWrite() && [
      linkButton("Run", address("/new", { model: name }), "small"),
      button("Delete", remove, { class: "button small", "aria-label": `Delete ${name}` }),
    ]);
}

/** @type {(models: UploadedModel[], onDeleted: () => Promise<void>) => HTMLElement} */
const modelTable = (models, onDeleted) => table(models, [
  { title: "Model", classes: "wide",
    cell: ({ name }) => div("name line", link(address("/models", { name }), name)) },
  { title: "Size", cell: ({ size }) => bytes(size), classes: "number optional" },
  { title: "Uploaded", cell: (model) => when(model.created_at), classes: "number optional muted" },
  { title: unseen("Actions"), cell: ({ name }) => modelActions(name, onDeleted) },
], ({ name }) => name);

/** @param {Page} page */
export async function modelsView(page) {
  const chosen = page.query.get("name");
  const details = chosen && await description(chosen, page.signal);
  const body = div("view");
  const refresh = async () => {
    /** @type {{models: UploadedModel[]}} */
    const { models } = await get("v1/models", {}, page.signal);
    const uploaded = models.filter((model) => !model.builtin);
    patch(body, uploaded.some(({ name }) => name === chosen) && details, uploaded.length
      ? div("card", modelTable(uploaded, refresh))
      : emptyState("No models yet", "Upload a .tflite, .onnx or .gguf file, with any data files."));
  };
  /** @param {string} name */
  const onUploaded = (name) =>
    (name === chosen ? location.reload() : navigate("/models", { name }));
  patch(page.root,
    pageHeader("Models", "Uploaded files. Choose a name to see what it holds.",
      mayWrite() && element("div", { "data-pointer": "/model" },
        uploadButton("a model", onUploaded, true), element("p", { class: "error" }))),
    body);
  await keepFresh(page, refresh, {});
}
