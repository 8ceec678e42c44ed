import { recall, remember } from "./storage.js";

export const THEMES = ["auto", "light", "dark"];

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
let chosen = recall("theme") ?? "auto";

export const chosenTheme = () => chosen;

export function applyTheme() {
  const dark = chosen === "auto" ? systemIsDark.matches : chosen === "dark";
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  dispatchEvent(new Event("themechange"));
}

/** @param {string} theme */
export function chooseTheme(theme) {
  chosen = theme;
  remember("theme", theme);
  applyTheme();
}

/** @type {(name: string) => string} */
export const themeColor = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

systemIsDark.addEventListener("change", applyTheme);
