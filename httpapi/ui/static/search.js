// One box that finds partitions and servers by name, and a key's partition.

import { mapPath, read } from "./api.js";
import { byId, h, render } from "./dom.js";
import { count } from "./format.js";
import { brief, hasRanges, keyView } from "./keys.js";
import { shortName } from "./names.js";
import { go, moment } from "./route.js";
import { hidesMap } from "./watch.js";

const maxMatches = 6; // of each kind
const [input, results] = [byId("search"), byId("results")];

let model, missing; // the map on show, and whether it cannot be shown
let searched = null; // the model's version, when the matches were found
let matches = [];
let active = null; // the id of the match that the arrows have reached; otherwise it is the first
let entered = false; // Enter came before there was anything to choose
let located = null; // the last key that was asked about, with its partition or a problem once that is known

// showSearch keeps the matches current, as the map loads and changes.
export function showSearch(shown, problem) {
  const changed = shown !== model || shown.version !== searched || missing !== hidesMap(problem);
  [model, missing] = [shown, hidesMap(problem)];
  if (changed && document.activeElement === input) search();
}

function search() {
  [matches, searched] = [model.map && input.value !== "" ? find(input.value) : [], model.version];
  const chosen = matches[activeIndex()];
  if (entered && chosen?.selection) return choose(chosen);
  if (model.map && !chosen) entered = false;
  show(input.value !== "" && document.activeElement === input);
}

// find puts a key before partitions that merely contain it, since 42 is more likely a key than a part of p420.
function find(typed) {
  const text = typed.trim();
  const fragment = text.toLowerCase();
  const has = (name) => text !== "" && name !== text && name.toLowerCase().includes(fragment);
  const [servers, cells] = [model.servers().filter((s) => has(s.server)), model.first(maxMatches + 1, (cell) => has(cell.name))];
  return [
    model.cell(text) && partitionMatch(model.cell(text)),
    model.server(text) && serverMatch(model.server(text)),
    ...servers.slice(0, maxMatches).map(serverMatch),
    hasKeys() && keyMatch(typed),
    ...cells.slice(0, maxMatches).map(partitionMatch),
    Math.max(servers.length, cells.length) > maxMatches && { id: "all", name: "All names that match…", selection: { find: text } },
  ].filter(Boolean);
}

const hasKeys = () => model.map.partitions > 0 || hasRanges(model.map);

const ownerText = (owner) => (owner ? `${shortName(owner)}${model.isDown(owner) ? ", down" : ""}` : "unowned");

const partitionMatch = ({ name, owner }) => ({ id: `partition ${name}`, name, kind: `partition · ${ownerText(owner)}`, selection: { partition: name } });

const serverMatch = ({ server, partitions, live }) =>
  ({ id: `server ${server}`, name: shortName(server), kind: `server · ${live === false ? "down · " : ""}${count(partitions, "partition")}`, selection: { server } });

// A key is looked up exactly as typed, since a space changes its hash. Its row is there at once, so that none shifts.
function keyMatch(key) {
  const question = JSON.stringify([model.name, model.size, moment(), key]);
  if (located?.question !== question) locate((located = { question }), key);
  const { partition, problem } = located;
  const where = partition ? `in ${partition} · ${ownerText(model.cell(partition)?.owner)}` : problem?.message ?? "locating…";
  return { id: "key", name: keyView(brief(key)), kind: `key · ${where}`, selection: partition && { partition } };
}

async function locate(asked, key) {
  Object.assign(asked, await read(mapPath(model.name, "locate"), { key, at: moment() }).then(({ partition }) => ({ partition }), (problem) => ({ problem })));
  if (asked === located) search();
}

const activeIndex = () => Math.max(0, matches.findIndex(({ id }) => id === active));

function choose({ selection }) {
  if (!selection) return;
  [input.value, matches, active, entered] = ["", [], null, false];
  show(false);
  go(selection);
}

function show(open) {
  results.hidden = !open;
  input.setAttribute("aria-expanded", open);
  input.setAttribute("aria-activedescendant", open && matches.length > 0 ? `match-${activeIndex()}` : "");
  render(results, matches.length === 0 ? h("li", { class: "quiet" }, note()) : matches.map((match, i) =>
    h("li", { id: `match-${i}`, role: "option", "aria-selected": String(i === activeIndex()), onclick: () => choose(match) },
      h("strong", {}, match.name), h("span", { class: "quiet small" }, match.kind))));
}

function note() {
  if (model.map) return "No partition or server has that name, and only a map of ranges, or with a fixed number of partitions, has keys.";
  return missing ? "There is no map to search." : "Loading the map…";
}

input.oninput = input.onfocus = () => {
  [active, entered, located] = [null, false, null];
  search();
};
input.onblur = () => {
  entered = false;
  show(false);
};
input.onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step && matches.length > 0) {
    event.preventDefault();
    [active, entered] = [matches.at((activeIndex() + step) % matches.length).id, false];
    show(true);
  } else if (event.key === "Enter") {
    entered = true;
    search();
  }
};
results.onmousedown = (event) => event.preventDefault(); // or the box loses focus before the click
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, dialog")) return;
  event.preventDefault();
  input.focus();
});
