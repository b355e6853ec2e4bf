// A line that says what became of a change.

import { byId, render, wrappable } from "./dom.js";

const shortestLife = 6000;
const lifePerCharacter = 80;
let timer;

export function toast(text) {
  clearTimeout(timer);
  render(byId("toast"), wrappable(text));
  timer = setTimeout(() => render(byId("toast")), shortestLife + lifePerCharacter * text.length);
}
