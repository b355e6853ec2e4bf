// The picture of who reaches whom, and the controls that split it.

import { byId, h, render, svg } from "../ui/dom.js";
import { attempt, split } from "./actions.js";
import { isSplit, majority, names, nodes, roleOf } from "./cluster.js";

const height = 270;
const nodeRadius = 23;
let chosen = null; // the nodes that the next split cuts off

export function forgetChoice() {
  chosen = null;
}

export function showNetwork() {
  const width = Math.max(340, Math.min(720, byId("network").clientWidth));
  const sides = isSplit() ? [nodes.filter((node) => node.apart), nodes.filter((node) => !node.apart)] : [nodes];
  const places = new Map(sides.flatMap((side, i) => ring(side, (width * (2 * i + 1)) / (2 * sides.length), width / sides.length)));
  const pairs = nodes.flatMap((a, i) => nodes.slice(i + 1).map((b) => [a, b]));
  const description = sides.map((side) => `${names(side)} ${side.length === 1 ? "is alone" : "are linked"}`).join("; ");
  render(byId("network"), svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": description },
    pairs.map(([a, b]) => wire(a, b, places)),
    nodes.map((node) => peer(node, places.get(node))),
    sides.length > 1 && [rift(width / 2), sides.map((side, i) => caption(side, (width * (2 * i + 1)) / 4))]));
  showSplitter();
}

function ring(side, middle, room) {
  const [across, down] = isSplit() ? [Math.min(92, room / 2 - 42), 72] : [Math.min(150, room / 2 - 38), 94];
  if (side.length === 1) return [[side[0], { x: middle, y: 116 }]];
  // An odd ring reaches further up than down.
  const centre = side.length % 2 ? 120 + (down * (1 - Math.cos(Math.PI / side.length))) / 2 : 116;
  return side.map((node, i) => {
    const angle = (2 * Math.PI * i) / side.length;
    return [node, { x: middle + across * Math.sin(angle), y: centre - down * Math.cos(angle) }];
  });
}

function wire(a, b, places) {
  const follows = (one, other) => roleOf(other) === "leader" && one.status?.leader === other.name;
  const linked = a.apart === b.apart && a.reaches.includes(b.name) && b.reaches.includes(a.name);
  const kind = !linked ? "lost" : follows(a, b) || follows(b, a) ? "led" : "";
  const [from, to] = [places.get(a), places.get(b)];
  return svg("line", { class: `wire ${kind}`, x1: from.x, y1: from.y, x2: to.x, y2: to.y });
}

const peer = (node, { x, y }) =>
  svg("g", { class: `peer ${roleOf(node)}`, transform: `translate(${x} ${y})` },
    svg("circle", { r: nodeRadius }),
    svg("text", { y: 6 }, node.name),
    svg("text", { class: "role", y: y < 110 ? -nodeRadius - 7 : nodeRadius + 16 }, roleOf(node)));

const rift = (x) =>
  svg("polyline", { class: "rift", points: Array.from({ length: 14 }, (_, i) => `${x + (i % 2 ? 5 : -5)},${8 + i * 19}`).join(" ") });

function caption(side, x) {
  const running = side.filter((node) => node.running).length;
  return svg("text", { x, y: height - 6 }, `${running} of ${nodes.length}: ${running >= majority() ? "a majority" : "no majority"}`);
}

function showSplitter() {
  chosen ??= new Set(nodes.slice(0, Math.max(1, nodes.length - majority())).map((node) => node.name));
  if (isSplit()) chosen = new Set(nodes.filter((node) => node.apart).map((node) => node.name));
  const toggle = (name) => {
    if (!chosen.delete(name)) chosen.add(name);
    showSplitter();
  };
  const divides = chosen.size > 0 && chosen.size < nodes.length;
  render(byId("splitter"), nodes.length > 1 && [
    h("span", { class: "quiet small" }, "Cut off"),
    nodes.map(({ name }) =>
      h("button", { "aria-label": `Cut off ${name}`, "aria-pressed": String(chosen.has(name)), disabled: isSplit() && "", onclick: () => toggle(name) }, name)),
    h("button", { id: "split", disabled: !divides && "", onclick: () => attempt(() => split(isSplit() ? [] : [...chosen].sort())) }, isSplit() ? "Heal" : "Split"),
  ]);
}
