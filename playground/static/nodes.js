// A row for each node: its role, the end of its log, its copy of p7, and its buttons.

import { badge, byId, h, render } from "../ui/dom.js";
import { attempt, lead, nodes, power, read, roleOf, write } from "./cluster.js";

const maxEntries = 10;
const entryWidth = 27;
const termColors = ["#74c2a4", "#e9b466", "#7fa6e6", "#ad9be0", "#e2908a"];

export function showNodes() {
  // All rows show the same indexes, so that a column is one place in the log.
  const last = Math.max(...nodes.map(({ log }) => log.at(-1)?.index ?? 0));
  const first = Math.min(last, ...nodes.map(({ log }) => log[0]?.index ?? last));
  const room = Math.floor((document.querySelector(".log")?.clientWidth ?? Infinity) / entryWidth);
  const length = Math.min(maxEntries, room, last - first + 1);
  const indexes = Array.from({ length }, (_, i) => last - length + 1 + i);
  render(byId("nodes"), h("ul", {}, nodes.map((node) => row(node, indexes))));
}

function row(node, indexes) {
  const { name, running, status, record } = node;
  const role = roleOf(node);
  const button = (text, label, action, attributes) =>
    h("button", { id: `${text.toLowerCase()}-${name}`, "aria-label": label, onclick: () => attempt(action), ...attributes }, text);
  const idle = { disabled: !running && "" };
  return h("li", { id: `node-${name}`, class: `node ${role}` },
    h("p", { class: "row who" },
      h("strong", {}, name),
      badge(role, { leader: "accent", candidate: "warn", stopped: "bad" }[role]),
      status && h("span", { class: "quiet small" }, `term ${status.term}`)),
    h("p", { class: "log" }, indexes.map((index) => entry(node, index))),
    h("p", { class: "owner small", title: `${name}'s own copy` }, record && [h("span", { class: "quiet" }, "p7 → "), h("strong", {}, record.owner ?? "nobody")]),
    h("p", { class: "row controls" },
      button("Write", `Write to ${name}`, () => write(name), idle),
      button("Read", `Read from ${name}`, () => read(name), idle),
      button("Lead", `Have ${name} lead`, () => lead(name), { disabled: (!running || role === "leader") && "" }),
      button(running ? "Stop" : "Start", `${running ? "Stop" : "Start"} ${name}`, () => power(name, !running), { class: "power" })));
}

// A stopped node no longer says what is committed.
function entry({ log, status }, index) {
  const term = log.find((held) => held.index === index)?.term;
  if (term === undefined) return h("span", { class: "entry absent" });
  const pending = status && index > status.commit;
  const label = `Entry ${index}, of term ${term}${pending ? ", not committed" : ""}`;
  return h("span", { class: pending ? "entry pending" : "entry", role: "img", "aria-label": label, title: label, "--term": termColors[term % termColors.length] }, term);
}
