// What each server has against its share: in partitions, or in load.

import { colorOf } from "./colors.js";
import { badge, byId, empty, h, render, warningList } from "./dom.js";
import { count, number, rate } from "./format.js";
import { swatch } from "./links.js";
import { shortName } from "./names.js";
import { Pager } from "./pager.js";
import { href, route } from "./route.js";

const pageRows = 20;
const pager = new Pager("servers", pageRows);

// What puts a server at the top of the list, the gravest first.
const marks = [
  { text: "down", tone: "bad", fits: ({ live }) => live === false },
  { text: "leaving", tone: "warn", fits: ({ leaving }) => leaving },
  { text: "draining", tone: "warn", fits: ({ state }) => state === "draining" },
  { text: "cordoned", tone: "warn", fits: ({ state }) => state === "cordoned" },
  { text: "not registered", tone: "warn", fits: ({ registered }, model) => !registered && model.hasRegistered },
];

// A share is rounded down or up, so either is a fair load.
export const shareText = (share) => (share < 100 ? String(Math.round(share * 10) / 10) : number(Math.round(share)));

export const stateBadges = ({ state, leaving, live }) => [
  Boolean(leaving) && badge("leaving", "warn"),
  state !== "active" && badge(state, "warn"),
  live !== null && (live ? badge("live", "good") : badge("down", "bad")),
];

const inPartitions = { title: "owns", text: number, shareText, of: ({ partitions, share }) => ({ has: partitions, share }) };

// A server that may gain nothing has no share of the load.
const inLoad = ({ servers, shares }) => ({
  title: "load", text: rate, shareText: rate,
  of: ({ server }) => ({ has: servers.get(server) ?? 0, share: shares.get(server) }),
});

export function showServers({ model, census, gauges }, refresh) {
  const measure = gauges.measuresServers ? inLoad(gauges.load) : inPartitions;
  const rank = (record) => [...marks.map(({ fits }) => Boolean(fits(record, model))), true].indexOf(true);
  const all = model.servers().map((record) => ({ record, rank: rank(record), ...measure.of(record) }));
  const off = ({ has, share = 0 }) => (all.length > pageRows ? Math.floor(Math.abs(has - share)) : 0);
  all.sort((a, b) => a.rank - b.rank || off(b) - off(a));
  const full = (all.reduce((most, { has, share = 0 }) => Math.max(most, has, share), 0) || 1) * 1.04;
  const list = (page) => h("ul", {}, page.map((server) =>
    h("li", { "data-key": server.record.server }, row(server, model, measure, census.standbysOf(server.record.server), full))));
  byId("servers").hidden = !model.map;
  render(byId("servers"),
    h("header", {},
      h("div", { class: "row" }, h("h2", {}, "Servers"), all.length > 0 && h("span", { class: "quiet" }, number(all.length))),
      all.length > 0 && h("p", { class: "quiet small" }, `${measure.title} / fair share`),
      h("p", { class: "row tallies" }, marks.map(({ text, tone, fits }) => {
        const marked = all.filter(({ record }) => fits(record, model)).length;
        return marked > 0 && badge(`${number(marked)} ${text}`, tone);
      }))),
    h("div", { class: "warnings" }, warningList(census.warnings)),
    all.length === 0 ? empty("No servers yet", "A server appears once it owns a partition, or is registered.") : pager.about(model.name).view(all, list, refresh),
    all.length > 0 && !model.hasRegistered && h("p", { id: "unregistered", class: "quiet small" }, badge("not registered"), " These owners are only names. Choose one to register it."));
}

function row({ record, has, share }, model, measure, standbys, full) {
  const { server, zone, registered, partitions } = record;
  const shared = share !== undefined;
  const details = [
    measure !== inPartitions && [share > 0 && `${Math.round((100 * has) / share)}% of its share`, count(partitions, "partition")],
    standbys > 0 && [count(standbys, "standby"), `${number(partitions + standbys)} in all`],
  ].flat().filter(Boolean);
  const percent = (n) => `${((100 * n) / full).toFixed(1)}%`;
  return h("a", { class: "server", href: href({ server }), title: server, "aria-current": route().server === server && "true" },
    h("span", { class: "row" },
      h("strong", {}, swatch(server), shortName(server)), zone && h("span", { class: "quiet small" }, `zone ${zone}`), stateBadges(record),
      !registered && model.hasRegistered && badge("not registered", "warn")),
    h("span", { class: "load" }, measure.text(has), h("span", { class: "quiet" }, ` / ${shared ? measure.shareText(share) : "none"}`)),
    h("span", { class: "bar", "--color": colorOf(server).css, "--load": percent(has), "--share": shared && percent(share) },
      h("span", { class: "fill" }), shared && h("span", { class: "share" })),
    details.length > 0 && h("span", { class: "copies quiet small" }, details.join(" · ")));
}
