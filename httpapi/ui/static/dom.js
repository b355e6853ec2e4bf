// Building and updating elements. A string only ever becomes a text node.

import { plain } from "./words.js";

export const byId = (id) => document.getElementById(id);

// h makes an element. An attribute named on… is a handler, one named --… is a
// CSS variable, and one that is false or missing is left out, as is such a child.
export function h(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (name.startsWith("on")) element[name] = value;
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

// render makes parent hold these children, and keeps the elements that it can,
// so that focus, scrolling and a click under way survive a live update.
export function render(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, h("div", {}, children));
  if (!focused.isConnected) parent.closest("[tabindex]")?.focus({ preventScroll: true });
}

// An element is only ever patched into one of the same identity, so a link keeps its
// target, and a row with a data-key its subject. Those without one go by their order.
const identity = (node) => `${node.nodeName} ${node instanceof Element ? node.id || (node.dataset.key ?? node.getAttribute("href")) : ""}`;

function patchChildren(old, fresh) {
  const spare = Map.groupBy([...old.childNodes].reverse(), identity);
  const wanted = [...fresh.childNodes].map((node) => {
    const present = spare.get(identity(node))?.pop();
    if (present instanceof Element) patch(present, node);
    else if (present && present.data !== node.data) present.data = node.data;
    return present ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = old.firstChild;
  for (const node of wanted) {
    // Moving a node would take the focus from it, so the others move around that one.
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else old.insertBefore(node, next);
  }
}

function patch(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style") old.style.cssText = value; // the policy forbids setting the attribute
    else old.setAttribute(name, value);
  }
  old.onclick = fresh.onclick;
  old.onchange = fresh.onchange;
  patchChildren(old, fresh);
}

// wrappable lets a long name break between its parts, where it would otherwise break inside a word or a number.
export const wrappable = (text) => text.split(/(?<=\D[.:@_])(?=\w)/).map((part, i) => [i > 0 && h("wbr", {}), part]);

export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);

export const callout = (tone, title, ...text) =>
  h("p", { class: `callout ${tone}` }, title && [h("strong", {}, title), " "], text);

export const warningList = (warnings) => warnings.map(({ message }) => callout("warn", "Warning:", plain(message)));

export const facts = (pairs) =>
  h("dl", { class: "facts" }, pairs.filter(Boolean).map(([term, value]) => [h("dt", {}, term), h("dd", { "data-key": term.textContent ?? term }, value)]));

export const empty = (title, ...text) => h("p", { class: "empty" }, h("strong", {}, title), text);
