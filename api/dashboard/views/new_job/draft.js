// The request that the form edits. Fields are named by JSON pointer, as the daemon's errors are.

/** @type {(pointer: string) => string[]} */
const namesOf = (pointer) => pointer.split("/").slice(1);

/** @type {(request: JsonObject, pointer: string) => Json} */
export const valueAt = (request, pointer) =>
  namesOf(pointer).reduce((value, name) => value?.[name], request);

/**
 * Undefined removes the field, and then each object that this leaves empty.
 * @type {(request: JsonObject, pointer: string, value: Json) => void}
 */
export function setValue(request, pointer, value) {
  const [name, ...rest] = namesOf(pointer);
  let member = value;
  if (rest.length) {
    member = request[name] ?? {};
    setValue(member, `/${rest.join("/")}`, value);
    if (!Object.keys(member).length) member = undefined;
  }
  if (member === undefined) delete request[name];
  else request[name] = member;
}

/** @type {(text: string) => Json} */
function jsonOrText(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** @type {(text: string) => string[]} */
const commaList = (text) => text.split(",").map((item) => item.trim()).filter(Boolean);

/**
 * Takes "3", "3, 3", "1x56x56x32", "ids=1x32 mask=1x32" and any JSON. What it cannot read stays
 * text, and the daemon then says what it expected.
 * @type {(text: string, schema: Schema) => Json}
 */
export function parseValue(text, { type, items, additionalProperties }) {
  const trimmed = text.trim();
  if (trimmed === "") return undefined;
  if (type === "string") return trimmed;
  if (items?.type === "string") return commaList(trimmed);
  const value = jsonOrText(trimmed);
  if (typeof value !== "string") return type === "array" && !Array.isArray(value) ? [value] : value;
  const named = trimmed.split(/[\s,;]*([^\s,;=]+)\s*=/);
  if (additionalProperties?.type === "array" && named.length > 1 && !named[0]) {
    return Object.fromEntries(named.flatMap((name, index) =>
      (index % 2 ? [[name, parseValue(named[index + 1], additionalProperties) ?? []]] : [])));
  }
  const numbers = trimmed.split(/[\s,x×]+/).filter(Boolean).map(jsonOrText);
  if (numbers.length && numbers.every((item) => typeof item === "number")) return numbers;
  return type === "array" ? commaList(trimmed).map(jsonOrText) : value;
}

/** @type {(value: Json) => string} */
export function valueText(value) {
  if (Array.isArray(value) && value.every((item) => typeof item !== "object")) {
    return value.join(", ");
  }
  return typeof value === "string" ? value : JSON.stringify(value) ?? "";
}

/**
 * A stored request without what the daemon would fill in anyway.
 * @type {(request: JsonObject, schema: Schema) => JsonObject}
 */
export function withoutDefaults(request, schema) {
  return Object.fromEntries(Object.entries(request).flatMap(([name, value]) => {
    const member = schema.properties?.[name] ?? {};
    const short = member.properties && value ? withoutDefaults(value, member) : value;
    const implied = ["null", "{}", "[]", JSON.stringify(member.default)];
    return implied.includes(JSON.stringify(short)) ? [] : [[name, short]];
  }));
}
