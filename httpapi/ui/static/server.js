// One server in the details.

import { chips } from "./chips.js";
import { badge, facts, h, wrappable } from "./dom.js";
import { count, number, rate } from "./format.js";
import { confirmDrain } from "./plan.js";
import { shareText, stateBadges } from "./servers.js";
import { confirmActivate, confirmRegister } from "./serverstate.js";

export function serverView({ model, census, gauges: { load } }, name, refresh) {
  const server = model.server(name);
  if (!server) return h("p", { class: "quiet" }, "It owns nothing in this map, and is not registered.");
  const { address, zone, pool, capacity, weight, state, registered, partitions, share } = server;
  const standbys = census.standbysOf(name);
  const action = (id, text, confirm) => h("button", { id, onclick: () => confirm(model, server) }, text);
  return [
    facts([
      ["State", h("span", { class: "row" }, registered ? state === "active" && "active" : badge("not registered", "warn"), stateBadges(server))],
      ["Owns", [count(partitions, "partition"), model.map.balance !== "load" && `; its share is ${shareText(share)}`]],
      load?.servers.has(name) && ["Load", [rate(load.servers.get(name)), load.shares.has(name) && `; its share is ${rate(load.shares.get(name))}`]],
      standbys > 0 && ["Stands by", `for ${count(standbys, "partition")}`],
      registered && ["Weight", weight],
      capacity && ["Capacity", number(capacity)],
      zone && ["Zone", zone],
      pool && ["Pool", pool],
      address && ["Address", h("bdi", {}, wrappable(address))],
    ]),
    !model.past && h("p", { id: "actions", class: "row" },
      !registered && action("register", "Register…", confirmRegister),
      (state !== "draining" || partitions + standbys > 0) && action("drain", "Drain…", confirmDrain),
      state !== "active" && action("activate", "Make active…", confirmActivate)),
    partitions > 0 && [h("h3", {}, "Partitions"), chips(model.cells().filter((cell) => cell.owner === name), refresh)],
  ];
}
