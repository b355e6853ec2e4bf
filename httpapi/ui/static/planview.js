// A plan as its dialog shows it.

import { empty, h, warningList } from "./dom.js";
import { count, number, sortNames } from "./format.js";
import { serverName } from "./links.js";
import { shortName } from "./names.js";
import { pagedList } from "./pager.js";

const pageRows = 50;

export const isEmpty = (plan) => plan.moves.length + plan.standby_changes.length === 0;

export const warns = (plan, code) => plan.warnings.some((warning) => warning.code === code);

export const roundsText = ({ rounds_left }) => `At least ${count(rounds_left, "more round")} ${rounds_left === 1 ? "follows" : "follow"}.`;

export function planView(plan, whenDone) {
  const { moves, standby_changes, lower_bound, copies, rounds_left } = plan;
  const warnings = warningList(plan.warnings);
  if (warns(plan, "no_eligible_server")) return warnings;
  if (isEmpty(plan)) {
    const waits = rounds_left > 0 || warns(plan, "no_copy") || warns(plan, "standby_kept");
    return [waits ? empty("Nothing to move yet", rounds_left > 0 && roundsText(plan)) : empty("Nothing to move", whenDone), warnings, serverTable(plan)];
  }
  return [
    h("p", {},
      h("strong", {}, count(moves.length, "move")),
      moves.length >= lower_bound ? ", the fewest that will do" : ` of the ${number(lower_bound)} needed`,
      standby_changes.length > 0 && `, and new standbys for ${count(standby_changes.length, "partition")}`, ". ",
      `It makes ${number(copies)} new ${copies === 1 ? "copy" : "copies"}. `,
      rounds_left > 0 && h("strong", {}, roundsText(plan))),
    warnings,
    serverTable(plan),
    moves.length > 0 && h("details", {}, h("summary", {}, "Moves"),
      table("moves", ["Partition", "From", "To"], moves, ({ partition, from, to }) => [partition, serverName(from), serverName(to)].map(text))),
    standby_changes.length > 0 && h("details", {}, h("summary", {}, "Standbys"),
      table("standbys", ["Partition", "Standbys"], standby_changes, ({ partition, standbys }) => [partition, standbys.map(shortName).join(", ") || "none"].map(text))),
  ];
}

// serverTable lists the servers that the plan changes, or, if it warns of their copies, all of them with the fullest first.
function serverTable(plan) {
  const [before, after, standbysBefore, standbysAfter] = [plan.before, plan.after, plan.standbys_before, plan.standbys_after]
    .map((counts) => new Map(Object.entries(counts)));
  const rows = sortNames(new Set([...after.keys(), ...standbysAfter.keys()])).map((server) => ({
    server,
    owns: [before.get(server) ?? 0, after.get(server) ?? 0],
    standsBy: [standbysBefore.get(server) ?? 0, standbysAfter.get(server) ?? 0],
  }));
  const copiesAfter = ({ owns, standsBy }) => owns[1] + standsBy[1];
  const shown = warns(plan, "uneven_copies")
    ? rows.toSorted((a, b) => copiesAfter(b) - copiesAfter(a))
    : rows.filter(({ owns, standsBy }) => owns[0] !== owns[1] || standsBy[0] !== standsBy[1]);
  const anyStandby = shown.some(({ standsBy }) => standsBy[0] + standsBy[1] > 0);
  const signed = (n) => (n > 0 ? `+${number(n)}` : n < 0 ? `−${number(-n)}` : "–");
  const fromTo = (from, to) => (from === to ? number(from) : `${number(from)}\u00a0→\u00a0${number(to)}`);
  return shown.length > 0 && table("shares", ["Server", "Now", "After", "Change", ...(anyStandby ? ["Standbys", "Copies"] : [])], shown, ({ server, owns, standsBy }) => [
    text(serverName(server)),
    [number(owns[0]), number(owns[1]), signed(owns[1] - owns[0])].map(figure),
    anyStandby && [fromTo(...standsBy), fromTo(owns[0] + standsBy[0], owns[1] + standsBy[1])].map(figure),
  ]);
}

const text = (content) => h("td", {}, content);

const figure = (content) => h("td", { class: "number" }, content);

const table = (name, titles, items, toCells) =>
  pagedList(name, pageRows, items, (page) =>
    h("div", { class: "scroll", "data-key": items.indexOf(page[0]) }, // each page starts at its top
      h("table", { class: name }, h("tr", {}, titles.map((title) => h("th", {}, title))), page.map((item) => h("tr", {}, toCells(item))))));
