import { element } from "../core/dom.js";

/**
 * Converters name a fused layer after all of its parts, each with a long path. The cell shows the
 * first part, without the folders that most layers share, and has the whole name as its tooltip.
 * @param {{name: string}[]} layers
 * @returns {(name: string, about: string) => Child}
 */
export function layerLabels(layers) {
  /** @type {(name: string) => string[]} */
  const pathOf = (name) => name.split(";")[0].split("/").filter(Boolean);
  const paths = layers.map(({ name }) => pathOf(name));
  const sample = paths[paths.length >> 1];
  /** @type {(path: string[]) => number} */
  const commonDepth = (path) =>
    path.findIndex((folder, depth) => folder !== sample[depth] || depth === path.length - 1);
  const usualDepth = paths.map(commonDepth).sort((one, other) => one - other)[paths.length >> 2];
  return (name, about) => {
    const path = pathOf(name);
    const short = path.slice(Math.min(usualDepth, commonDepth(path))).join("/") || name;
    return [
      element("div", { class: "name line", title: name }, short),
      element("div", { class: "under", title: about }, about),
    ];
  };
}
