// The details of whatever is selected: a partition, a server, a revision, or a list.

import { chips } from "./chips.js";
import { byId, empty, h, render, wrappable } from "./dom.js";
import { count } from "./format.js";
import { troubles } from "./health.js";
import { hasRanges } from "./keys.js";
import { serverLink } from "./links.js";
import { Pager } from "./pager.js";
import { partitionView } from "./partition.js";
import { revisionView } from "./revision.js";
import { go, route } from "./route.js";
import { serverView } from "./server.js";

const panel = byId("inspector");
const serverPager = new Pager("found", 12);

// showInspector takes the map on show with what was read about it, and the readers of the selection.
export function showInspector(shown, selected, refresh) {
  const view = shown.model.map && viewOf(shown, selected, refresh);
  panel.hidden = !view;
  render(panel, view && [
    h("header", {},
      h("div", {}, h("p", { class: "quiet small" }, view.kind), h("h2", {}, wrappable(view.name))),
      h("button", { class: "plain", onclick: () => go({}) }, "Close")),
    view.body,
  ]);
}

function viewOf(shown, { inspection, diff, troubleList }, refresh) {
  const { model } = shown;
  const { server, revision, health: trouble, find, from, count: wanted } = route();
  if (inspection) return { kind: hasRanges(model.map) ? "Range" : "Partition", name: inspection.partition, body: partitionView(model, inspection, refresh) };
  if (diff) return { kind: "Revision", name: revision, body: revisionView(model, diff, refresh) };
  if (server) return { kind: "Server", name: server, body: serverView(shown, server, refresh) };
  if (troubles.has(trouble)) return model.past ? pastTroubleView(model, trouble, refresh) : troubleView(shown.health.answer, troubleList, refresh);
  if (find) return foundView(model, find, refresh);
  if (!from) return null;
  const start = model.cells().indexOf(model.cell(from));
  return cellsView(`From ${from}`, start < 0 ? [] : model.cells().slice(start, start + Number(wanted)), refresh);
}

const cellsView = (name, cells, refresh) => ({ kind: count(cells.length, "partition"), name, body: chips(cells, refresh) });

function troubleView(health, list, refresh) {
  const total = health?.[list.trouble].count ?? 0;
  return { kind: health && count(total, list.trouble === "dead_servers" ? "server" : "partition"), name: troubles.get(list.trouble), body: list.view(total, refresh) };
}

// The cluster judges only the present, so of the past there is only what the cells show.
function pastTroubleView(model, trouble, refresh) {
  const [name, marked] = [troubles.get(trouble), model.marked(trouble)];
  return marked ? cellsView(name, model.cells().filter(marked), refresh) : { kind: "Health", name, body: empty("This list has no past") };
}

function foundView(model, text, refresh) {
  const fragment = text.toLowerCase();
  const has = (name) => name.toLowerCase().includes(fragment);
  const [servers, cells] = [model.servers().filter(({ server }) => has(server)), model.cells().filter(({ name }) => has(name))];
  const serverList = (page) => h("ul", { class: "changes whole" }, page.map(({ server }) => h("li", { "data-key": server }, serverLink(server))));
  return {
    kind: "Names with",
    name: text,
    body: [
      h("h3", {}, count(servers.length, "server")), serverPager.about(text).view(servers, serverList, refresh),
      h("h3", {}, count(cells.length, "partition")), chips(cells, refresh),
    ],
  };
}

panel.onkeydown = (event) => {
  if (event.key === "Escape") go({});
};
