// A saved report holds the daemon's answers, and shows a view from those.

const block = document.getElementById("report");

/**
 * Null in the live dashboard.
 * @type {Report | null}
 */
export const report = block && JSON.parse(block.textContent ?? "");

/** @type {(address: string) => [string, URLSearchParams]} */
function split(address) {
  const [path, query] = address.split("?");
  return [path, new URLSearchParams(query)];
}

/**
 * A saved answer fits a request that has its path and all of its arguments, so whoever saves one
 * need not know a view's page size or other options. The one with most arguments wins.
 * @type {(answers: JsonObject, address: string) => Json}
 */
export function savedAnswer(answers, address) {
  const [wantedPath, wanted] = split(address);
  const [best] = Object.keys(answers).filter((saved) => {
    const [path, query] = split(saved);
    return path === wantedPath && [...query].every(([name, value]) => wanted.get(name) === value);
  }).sort((one, other) => other.length - one.length);
  return structuredClone(answers[best]);
}
