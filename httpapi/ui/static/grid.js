// The map's card: its heading, its cells, and pointing at them by mouse or keyboard.

import { byId, empty, h, render, wrappable } from "./dom.js";
import { count, number } from "./format.js";
import { byLoad, heatLegend, loadText } from "./heat.js";
import { brief, hasRanges, keyView } from "./keys.js";
import { byOwner, frame, layOut, paint } from "./paint.js";
import { go, href, route } from "./route.js";
import { hidesMap } from "./watch.js";

const canvas = byId("cells");
const backdrop = document.createElement("canvas"); // the cells without their frames
const dark = matchMedia("(prefers-color-scheme: dark)");

let cells = [];
let load = null; // while it colours the map
let layout = null;
let painted = { model: null, state: "" };
let selected = -1; // these two count cells, not partitions
let cursor = -1;
let place = null; // the partition at which the keyboard is, or last was

export function showMap(model, gauges, problem) {
  const missing = hidesMap(problem);
  const shown = !missing && model.size > 0;
  render(byId("map-head"),
    h("h2", { id: "map-title" }, model.name),
    model.map && !missing && h("p", { class: "quiet small" }, describe(model)));
  render(byId("map-message"), missing ? empty("This map cannot be shown", problem.message) : message(model));
  byId("grid").hidden = !shown;
  byId("plan").hidden = !shown || model.past;
  if (!shown || canvas.clientWidth === 0) return;
  const stranded = model.servers().reduce((sum, { live, partitions }) => sum + (live === false ? partitions : 0), 0);
  render(byId("legend"), key("unowned", model.unowned, "unowned"), key("dead_owner", stranded, "on a dead owner"), key("handoffs", model.handoffs, "in handoff"));
  load = gauges.colorsMap ? gauges.load : null;
  byId("colorings").hidden = !gauges.load;
  render(byId("colorings"), "Colour by", choice("owner", null), choice("load", "load"));
  render(byId("heat"), load && heatLegend(load, model.size));
  canvas.ariaLabel = `Partitions by ${load ? "load" : "owner"}. Arrow keys move, and Enter opens one.`;

  const state = [model.version, load && gauges.version, location.hash, canvas.clientWidth, devicePixelRatio, dark.matches].join();
  if (painted.model === model && painted.state === state) return;
  const { partition, from, server, health } = route();
  const chosen = partition ?? from;
  if (chosen && chosen !== painted.chosen) place = chosen;
  painted = { model, state, chosen };
  cells = model.cells();
  layout = layOut(cells.length, canvas.clientWidth);
  const stands = server ? (cell) => cell.owner === server || cell.target === server : model.marked(health) ?? (() => true);
  paint(backdrop, layout, cells, { ...(load ? byLoad(load) : byOwner), isDown: (owner) => model.isDown(owner) }, stands);
  selected = indexOf(chosen);
  // Partitions that come and go shift the cells, and the keyboard stays with its own.
  point(Math.min(hasFocus() && indexOf(place) >= 0 ? indexOf(place) : cursor, layout.count - 1));
}

const hasFocus = () => document.activeElement === canvas;

const indexOf = (name) => (painted.model.cell(name) ? Math.floor(cells.indexOf(painted.model.cell(name)) / layout.each) : -1);

function describe({ map, size, revision, past }) {
  const failover = { in_sync: "fails over to in-sync standbys", any: "fails over to any server" }[map.failover];
  const keys = map.hash === "ranges" ? "in key order" : (map.partitions || hasRanges(map)) && `keys by ${map.hash}`;
  return [count(size, hasRanges(map) ? "range" : "partition"), keys, failover, `${past ? "as it was at " : ""}revision ${revision}`].filter(Boolean).join(" · ");
}

function message({ map, name, size, past }) {
  if (!map) return empty("Loading the map…");
  if (size === 0 && past) return empty("It had no partitions then");
  const command = `partmap set p0 s1${name === "default" ? "" : ` --map ${name}`}`;
  return size === 0 && empty("No partitions yet", "They appear here as they are written. Try ", h("code", {}, command));
}

const key = (health, n, text) =>
  h(n > 0 ? "a" : "span", { href: n > 0 && href({ health }) }, h("span", { class: `swatch ${health}` }), `${number(n)} ${text}`);

const choice = (text, color) =>
  h("a", { id: `by-${text}`, href: href({ ...route(), color }), "aria-current": (route().color === "load") === Boolean(color) && "true" }, text);

function point(index) {
  cursor = index;
  [canvas.width, canvas.height] = [layout.width, layout.height];
  canvas.getContext("2d").drawImage(backdrop, 0, 0);
  for (const framed of [selected, cursor]) {
    if (framed >= 0) frame(canvas, layout, framed);
  }
  render(byId("readout"), readout());
}

function moveTo(index) {
  place = cells[index * layout.each].name;
  point(index);
}

function readout() {
  const { each } = layout;
  if (cursor < 0) return each > 1 ? `Each cell is ${each} partitions, coloured as ${load ? "the hottest" : "one"} of them.` : "Choose a partition to see its record and history.";
  const [first, last] = [cells[cursor * each], cells[Math.min((cursor + 1) * each, cells.length) - 1]];
  const keys = first.start !== null && [" · ", spanText(first.start, cells[(cursor + 1) * each]?.start)];
  if (each > 1) return [`${first.name} to ${last.name}`, keys];
  const measured = load?.partitions.get(first.name);
  const loaded = measured ? `, with a load of ${loadText(measured)}` : "";
  const owned = `is owned by ${first.owner}${painted.model.isDown(first.owner) ? ", which is down" : ""}`;
  return [wrappable(`${first.name} ${first.owner ? owned : "is unowned"}${first.target ? `, in handoff to ${first.target}` : ""}${loaded}`), keys];
}

const spanText = (start, end) => ["from ", start ? keyView(brief(start)) : "the start", " to ", end ? keyView(brief(end)) : "the end"];

function openCell(index) {
  if (index < 0) return;
  const { name } = cells[index * layout.each];
  go(layout.each > 1 ? { from: name, count: layout.each } : { partition: name });
}

function under({ offsetX, offsetY }) {
  const [column, row] = [offsetX, offsetY].map((offset) => Math.floor((offset * layout.scale) / layout.step));
  const index = row * layout.columns + column;
  return column < layout.columns && index < layout.count ? index : -1;
}

canvas.onpointermove = (event) => {
  if (under(event) !== cursor) point(under(event));
};
canvas.onpointerleave = () => point(hasFocus() ? indexOf(place) : -1);
canvas.onblur = () => point(-1);
canvas.onclick = (event) => openCell(under(event));
canvas.onfocus = () => moveTo(cursor >= 0 ? cursor : Math.max(indexOf(place), 0));
canvas.onkeydown = (event) => {
  const { columns, count: all } = layout;
  const step = {
    ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns,
    PageUp: -10 * columns, PageDown: 10 * columns, Home: -all, End: all,
  }[event.key];
  if (event.altKey || event.metaKey) return;
  if (step) moveTo(Math.max(0, Math.min(all - 1, cursor + step)));
  else if (event.key === "Enter" || event.key === " ") openCell(cursor);
  else return;
  event.preventDefault();
};
