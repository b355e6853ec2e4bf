// Old and new values: of settings, servers and partitions.

import { h } from "./dom.js";
import { serverName } from "./links.js";
import { shortName } from "./names.js";

const bookkeeping = ["partition", "epoch", "revision", "start", "end"];

export function diffView({ map, servers = [], changes = [] }) {
  return [
    map && section("Settings", [item("The map", null, fieldLines(map.fields))]),
    servers.length > 0 && section("Servers", servers.map(serverItem)),
    changes.length > 0 && section("Partitions", changes.map(partitionItem)),
  ];
}

const section = (title, items) => [h("h3", {}, title), h("ul", { class: "diff" }, items)];

const item = (name, fate, lines) =>
  h("li", {}, h("strong", {}, name), h("div", {}, fate && h("p", { class: "quiet" }, fate), lines));

// line leaves out a side that is undefined, as that of something that was made or deleted.
function line(field, before, after) {
  const value = (tag, text) => text !== undefined && h(tag, {}, text === "" ? "none" : h("bdi", {}, text));
  return h("p", {}, h("span", { class: "quiet" }, `${field} `), value("del", before), before !== undefined && after !== undefined && " → ", value("ins", after));
}

const fieldLines = (fields = []) => fields.map(({ field, before, after }) => line(field, before, after));

function serverItem({ server, before, after, fields }) {
  if (before && after) return item(shortName(server), null, fieldLines(fields));
  const settings = ({ server: _, registered, ...rest }) => rest;
  return item(shortName(server), after ? "registered" : "deleted", comparedLines(before && settings(before), after && settings(after)));
}

function partitionItem({ partition, before, after }) {
  const lines = comparedLines(before, after);
  return item(partition, !before ? "created" : !after ? "deleted" : lines.length === 0 && "has a new epoch or revision only", lines);
}

// comparedLines takes two records, of which either may be null.
function comparedLines(before, after) {
  const fields = Object.keys({ ...before, ...after }).filter((field) => !bookkeeping.includes(field));
  return fields
    .filter((field) => JSON.stringify(before?.[field] ?? null) !== JSON.stringify(after?.[field] ?? null))
    .map((field) => line(field, ...[before, after].map((record) => (record ? valueView(field, record[field]) : undefined))));
}

function valueView(field, value) {
  if (field === "owner") return serverName(value);
  if (value == null) return "";
  if (field === "handoff") return `to ${shortName(value.to)}, ${value.phase}`;
  if (field === "meta") return JSON.stringify(value);
  return Array.isArray(value) ? value.join(", ") : String(value);
}
