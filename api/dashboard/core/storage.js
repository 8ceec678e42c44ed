// Settings kept by the browser. One that blocks storage throws, and then nothing is kept.

const PREFIX = "nnbenchd.";

/** @type {(name: string) => string | null} */
export function recall(name) {
  try {
    return sessionStorage.getItem(PREFIX + name) ?? localStorage.getItem(PREFIX + name);
  } catch {
    return null;
  }
}

/**
 * @param {string} name
 * @param {string | null} value null forgets it
 * @param {boolean} lasting whether it outlives the tab
 */
export function remember(name, value, lasting = true) {
  try {
    sessionStorage.removeItem(PREFIX + name);
    localStorage.removeItem(PREFIX + name);
    if (value !== null) (lasting ? localStorage : sessionStorage).setItem(PREFIX + name, value);
  } catch {
    // The setting still holds until the page is closed.
  }
}
