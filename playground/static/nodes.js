// A row for each node: its role, the writes in its log, its copy of p7, and its buttons.

import { badge, byId, h, render } from "../ui/dom.js";
import { attempt, lead, power, read, write } from "./actions.js";
import { nodes, roleOf } from "./cluster.js";

const entryWidth = 40;

export function showNodes() {
  // All logs start at the same index, so that a column is the same write wherever they agree.
  const room = Math.max(1, Math.floor((document.querySelector(".log")?.clientWidth ?? Infinity) / entryWidth));
  const from = Math.max(...nodes.map(({ log }) => (log.length > room ? log.at(-room).index : 0)));
  render(byId("nodes"), h("ul", {}, nodes.map((node) => row(node, from))));
}

function row(node, from) {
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
    h("p", { class: "log" }, node.log.length === 0
      ? h("span", { class: "quiet small" }, "no writes yet")
      : node.log.filter(({ index }) => index >= from).map((logged) => entry(node, logged))),
    h("p", { class: "owner small", title: `${name}'s own copy` }, record && [h("span", { class: "quiet" }, "p7 → "), h("strong", {}, record.owner ?? "nobody")]),
    h("p", { class: "row controls" },
      button("Write", `Write to ${name}`, () => write(name), idle),
      button("Read", `Read from ${name}`, () => read(name), idle),
      button("Lead", `Have ${name} lead`, () => lead(name), { disabled: (!running || role === "leader") && "" }),
      button(running ? "Stop" : "Start", `${running ? "Stop" : "Start"} ${name}`, () => power(name, !running), { class: "power" })));
}

// A stopped node no longer says what is committed.
function entry({ status }, { index, term, owner }) {
  const state = !status ? "" : index > status.commit ? "pending" : "committed";
  const label = `p7 → ${owner}, at index ${index} in term ${term}${state === "pending" ? ", not committed" : ""}`;
  return h("span", { class: `entry ${state}`, role: "img", "aria-label": label, title: label }, owner);
}
