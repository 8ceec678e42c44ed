// Builds and updates elements. Strings only ever become text nodes or attribute values.
import { report } from "./saved.js";

/** What `patch` carries over from a fresh element, besides its attributes. */
const PROPERTIES = ["onclick", "onchange", "oninput", "checked", "describe"];

/** @type {(child: Child, nodes?: Node[]) => Node[]} */
function nodesOf(child, nodes = []) {
  if (Array.isArray(child)) child.forEach((each) => nodesOf(each, nodes));
  else if (child instanceof Node) nodes.push(child);
  else if (typeof child === "string" || typeof child === "number") {
    nodes.push(document.createTextNode(String(child)));
  }
  return nodes;
}

/**
 * An attribute that is false, null or undefined is left out. `style` is an object, since the
 * content security policy forbids the attribute.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {JsonObject} attributes
 * @param {Child[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    // A saved report has nothing to link to.
    if (name === "href" && report) continue;
    if (name === "style") Object.assign(node.style, value);
    else if (typeof value === "function") Object.assign(node, { [name]: value });
    else node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...nodesOf(children));
  return node;
}

/** @type {(classes: string, ...children: Child[]) => HTMLElement} */
export const div = (classes, ...children) => element("div", { class: classes || null }, children);

/** @type {(classes: string, ...children: Child[]) => HTMLElement} */
export const span = (classes, ...children) => element("span", { class: classes || null }, children);

/** @type {(href: string, ...children: Child[]) => HTMLElement} */
export const link = (href, ...children) => element("a", { href }, children);

/** @type {(parent: Element, ...children: Child[]) => void} */
export const append = (parent, ...children) => parent.append(...nodesOf(children));

/** @type {(node: Node) => string | undefined} */
const keyOf = (node) => (node instanceof HTMLElement ? node.dataset.key : undefined);

/** @type {(old: HTMLElement, fresh: HTMLElement) => void} */
function updateElement(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (name === "style") old.style.cssText = fresh.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of PROPERTIES) {
    if (name in fresh) Reflect.set(old, name, Reflect.get(fresh, name));
  }
  if (!("describe" in fresh)) patch(old, [...fresh.childNodes]);
}

/**
 * Makes the parent hold these children, but keeps each node that is already there, so that a live
 * update takes away neither the focus, nor a selection, nor a button in mid-click. Nodes that move
 * need a `data-key`.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  const wanted = nodesOf(children);
  const wantedKeys = new Set(wanted.map(keyOf));
  /** @type {Map<string, ChildNode>} */
  const keyed = new Map();
  for (const old of [...parent.childNodes]) {
    const key = keyOf(old);
    if (key && wantedKeys.has(key)) keyed.set(key, old);
    else if (key) old.remove();
  }
  wanted.forEach((fresh, index) => {
    const here = parent.childNodes[index] ?? null;
    const key = keyOf(fresh);
    const old = key ? keyed.get(key) : here && !keyOf(here) ? here : undefined;
    if (old?.nodeName !== fresh.nodeName) {
      if (old === here) parent.replaceChild(fresh, here);
      else parent.insertBefore(fresh, here);
      return;
    }
    if (old !== here) parent.insertBefore(old, here);
    if (old instanceof HTMLElement && fresh instanceof HTMLElement) updateElement(old, fresh);
    else if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}
