// Form controls made from JSON Schema, and the errors beside them.
import { upload } from "../../core/api.js";
import { div, element } from "../../core/dom.js";
import { capitalized, percent, sentence } from "../../core/format.js";
import { parseValue, setValue, valueAt, valueText } from "./draft.js";

/** @type {Record<string, string>} */
const LABELS = {
  "/op": "Operator",
  "/input": "Input shape",
  "/inputs": "Shapes by name",
  "/dtype": "Type",
  "/tune": "Tuning",
  "/conv_method": "Convolution method",
  "/storage": "Storage",
  "/timeout_s": "Time-out (s)",
  "/budget_ms": "Budget (ms)",
  "/keep": "Keep tensors",
  "/measure/max_seconds": "At most (s)",
  "/measure/duration_s": "Sustain for (s)",
  "/measure/wait_below_c": "Wait until below (°C)",
  "/llm/prompt": "Prompt (a count, or ids)",
  "/llm/generate": "Tokens to generate",
  "/kernel": "Your own kernel (JSON)",
  "/accuracy": "Accuracy (JSON)",
  "/versus": "Versus (JSON)",
  "/tensors": "Tensors (JSON)",
  "/preprocess": "Preprocess (JSON)",
};

/** @type {Record<string, string>} */
const EXAMPLES = { "/inputs": "ids=1x32 mask=1x32", "/accuracy": '{"inputs": "samples.npy"}' };

/** @type {(pointer: string) => string} */
const labelOf = (pointer) =>
  LABELS[pointer] ?? capitalized(pointer.replace(/.*\//, "").replaceAll("_", " "));

/**
 * @param {string} pointer
 * @param {HTMLElement} control
 * @param {{label?: string, help?: string, beside?: Child, classes?: string}} options
 */
export function field(pointer, control, { label = labelOf(pointer), help, beside, classes = "" }) {
  const id = `field${pointer.replaceAll("/", "-")}`;
  control.id = id;
  control.setAttribute("aria-describedby", `${id}-error ${id}-help`);
  const isBox = control.getAttribute("type") === "checkbox";
  return element("div", { class: `field ${classes}`, "data-pointer": pointer },
    isBox
      ? element("label", { class: "check" }, control, label)
      : [element("label", { for: id }, label), div("control", control, beside)],
    element("p", { id: `${id}-error`, class: "error" }),
    element("p", { id: `${id}-help`, class: "help" }, help));
}

/** @type {(holder: Element, message: string) => HTMLElement | null} */
function setError(holder, message) {
  /** @type {HTMLElement | null} */
  const control = holder.querySelector("[aria-describedby]");
  control?.setAttribute("aria-invalid", String(message !== ""));
  holder.querySelector(".error")?.replaceChildren(message);
  return control;
}

/** @param {Element} scope */
export function clearErrors(scope) {
  for (const holder of scope.querySelectorAll("[data-pointer]")) setError(holder, "");
}

/**
 * Puts the message beside the field that holds the pointer. False if there is none.
 * @type {(form: Element, pointer: string, message: string) => boolean}
 */
export function showError(form, pointer, message) {
  const holder = [...form.querySelectorAll("[data-pointer]")].find((candidate) =>
    `${pointer}/`.startsWith(`${candidate.getAttribute("data-pointer")}/`));
  if (!holder) return false;
  holder.closest("details")?.setAttribute("open", "");
  setError(holder, sentence(message))?.focus();
  holder.scrollIntoView({ block: "nearest" });
  return true;
}

/**
 * @param {[value: string, text: string][]} choices
 * @param {string} current is added if it is not among them
 * @param {(value: string) => void} choose
 */
export function select(choices, current, choose) {
  const known = choices.some(([value]) => value === current);
  const all = known ? choices : [...choices, [current, current]];
  const control = element("select", { oninput: () => choose(control.value) },
    all.map(([value, text]) => element("option", { value, selected: value === current }, text)));
  return control;
}

/** @type {(request: JsonObject, pointer: string, schema: Schema) => HTMLElement} */
function controlFor(request, pointer, schema) {
  const value = valueAt(request, pointer);
  if (schema.type === "boolean") {
    const usual = schema.default ?? false;
    const box = element("input", {
      type: "checkbox",
      checked: value ?? usual,
      oninput: () => setValue(request, pointer, box.checked === usual ? undefined : box.checked),
    });
    return box;
  }
  const usual = valueText(schema.default);
  if (schema.enum) {
    /** @type {[string, string][]} */
    const choices = schema.enum.map((choice) => [choice, choice]);
    return select([["", usual ? `Default (${usual})` : "Default"], ...choices], value ?? "",
      (choice) => setValue(request, pointer, choice || undefined));
  }
  const input = element("input", {
    value: valueText(value),
    placeholder: usual || EXAMPLES[pointer],
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    oninput: () => setValue(request, pointer, parseValue(input.value, schema)),
  });
  return input;
}

/** @type {(request: JsonObject, pointer: string, schema: Schema) => HTMLElement} */
export const schemaField = (request, pointer, schema) =>
  field(pointer, controlFor(request, pointer, schema), { help: schema.description });

/** @type {(file: File) => boolean} */
const isModel = ({ name }) => /\.(onnx|tflite|gguf)$/i.test(name);

/**
 * With `multiple`, a model goes after its data, since the daemon doubts data that came later.
 * @param {string} what
 * @param {(name: string) => void} onUploaded gets the last one's name
 */
export function uploadButton(what, onUploaded, multiple = false) {
  const onclick = () => picker.click();
  const button = element("button",
    { type: "button", class: "button", "aria-label": `Upload ${what}`, onclick }, "Upload…");
  const onchange = async () => {
    const files = [...picker.files ?? []].sort((a, b) => Number(isModel(a)) - Number(isModel(b)));
    const holder = button.closest("[data-pointer]");
    if (!files.length || !holder) return;
    button.disabled = true;
    try {
      const total = files.reduce((sum, file) => sum + file.size, 0) || 1;
      let name = "";
      for (const [index, file] of files.entries()) {
        const sent = files.slice(0, index).reduce((sum, earlier) => sum + earlier.size, 0);
        ({ name } = await upload(file, (fraction) =>
          button.replaceChildren(percent((sent + fraction * file.size) / total))));
      }
      onUploaded(name);
    } catch (error) {
      setError(holder, sentence(/** @type {Error} */ (error).message));
    }
    button.disabled = false;
    button.replaceChildren("Upload…");
    picker.value = "";
  };
  const picker = element("input", { type: "file", hidden: true, multiple, onchange });
  return [button, picker];
}
