// Requests to the daemon. Paths are relative, so that a proxy can serve it under a prefix.
import { report, savedAnswer } from "./saved.js";
import { recall, remember } from "./storage.js";

const LARGEST_PAGE = 1000;

/** A problem document. The status is 0 if no answer came. */
export class ApiError extends Error {
  /** @param {{status: number, detail: string, pointer?: string}} problem */
  constructor({ status, detail, pointer = "" }) {
    super(detail);
    this.status = status;
    this.pointer = pointer;
  }
}

export const noAnswer = () => new ApiError({ status: 0, detail: "the daemon did not answer" });

/** @type {(error: unknown) => boolean} */
export const isUnreachable = (error) =>
  error instanceof ApiError && [0, 502, 504].includes(error.status);

let token = recall("token");
/** @type {(rejected: boolean) => Promise<void>} */
let askForToken = async () => {};

export const hasToken = () => token !== null;

/** @type {(value: string | null, lasting?: boolean) => void} */
export function setToken(value, lasting = true) {
  token = value;
  remember("token", value, lasting);
}

/** @param {typeof askForToken} ask resolves once a new token is set */
export function onUnauthorized(ask) {
  askForToken = ask;
}

/** @type {() => Record<string, string>} */
const credentials = () => (token === null ? {} : { Authorization: `Bearer ${token}` });

/**
 * Leaves out empty arguments.
 * @param {string} path
 * @param {JsonObject} query
 */
export function withQuery(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/** @type {(status: number, body: string) => ApiError} */
function problemOf(status, body) {
  try {
    return new ApiError(JSON.parse(body));
  } catch {
    return new ApiError({ status, detail: `the answer had HTTP status ${status}` });
  }
}

/** @type {(options: RequestInit) => (error: unknown) => never} */
const cutOff = (options) => (error) => {
  throw options.signal?.aborted ? error : noAnswer();
};

/**
 * A successful response. On a 401 it waits for a token and tries again.
 * @param {string} path
 * @param {RequestInit} options
 */
export async function send(path, options = {}) {
  for (;;) {
    const sent = token;
    const response = await fetch(path, { ...options, headers: credentials() })
      .catch(cutOff(options));
    if (response.ok) return response;
    const body = await response.text();
    if (response.status !== 401) throw problemOf(response.status, body);
    if (sent === token) await askForToken(sent !== null);
  }
}

/** @type {(path: string, options: RequestInit) => Promise<Json>} */
const exchange = async (path, options) =>
  (await send(path, options)).json().catch(cutOff(options));

/** @type {Set<JsonObject>} */
const recordings = new Set();

/**
 * @param {string} path
 * @param {JsonObject} [query]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Json>}
 */
export async function get(path, query, signal) {
  const address = withQuery(path, query);
  const answer = report
    ? savedAnswer(report.answers, address)
    : await exchange(address, { signal });
  if (answer === undefined) throw new ApiError({ status: 404, detail: `${path} was not saved` });
  for (const answers of recordings) answers[address] = structuredClone(answer);
  return answer;
}

/**
 * The answers, by address, to every `get` made until `work` ends.
 * @param {() => Promise<unknown>} work
 */
export async function recordAnswers(work) {
  /** @type {JsonObject} */
  const answers = {};
  recordings.add(answers);
  await work().finally(() => recordings.delete(answers));
  return answers;
}

/** @type {(path: string, body?: string) => Promise<Json>} */
export const post = (path, body) => exchange(path, { method: "POST", body });

/**
 * Follows `next` until it has `limit` jobs, which may be more than a page holds.
 * @param {JsonObject} query
 * @param {number} limit
 * @param {AbortSignal} signal
 * @returns {Promise<JobList>}
 */
export async function listJobs(query, limit, signal) {
  /** @type {(cursor: string, wanted: number) => Promise<JobList>} */
  const getPage = (cursor, wanted) =>
    get("v1/jobs", { ...query, cursor, limit: Math.min(wanted, LARGEST_PAGE) }, signal);
  const list = await getPage(query.cursor, limit);
  while (list.next && list.jobs.length < limit) {
    const { jobs, next } = await getPage(list.next, limit - list.jobs.length);
    list.jobs.push(...jobs);
    list.next = next;
  }
  return list;
}

/**
 * Uses XMLHttpRequest, because `fetch` reports no progress.
 * @param {File} file
 * @param {(fraction: number) => void} onProgress
 * @returns {Promise<{name: string, size: number}>}
 */
export function upload(file, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("PUT", `v1/files/${encodeURIComponent(file.name)}`);
    for (const header of Object.entries(credentials())) request.setRequestHeader(...header);
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onerror = () => reject(noAnswer());
    request.onload = () => {
      if (request.status < 300) resolve(JSON.parse(request.responseText));
      else reject(problemOf(request.status, request.responseText));
    };
    request.send(file);
  });
}
