import { hasToken } from "../core/api.js";

/** @type {(text: string) => string} */
const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/**
 * The token itself is never shown.
 * @param {"jobs" | "suites"} route
 * @param {string} body
 */
export const curlLine = (route, body) => [
  `curl ${shellQuoted(new URL(`v1/${route}?wait=600`, location.href).href)}`,
  ...(hasToken() ? ['-H "Authorization: Bearer $NNBENCH_TOKEN"'] : []),
  `-d ${shellQuoted(body)}`,
].join(" \\\n  ");
