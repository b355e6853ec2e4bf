// The cluster as this node sees it: members by zone, and what it would survive.

import { badge, byId, callout, h, render } from "./dom.js";
import { count, number, sentence, sortNames } from "./format.js";

export const reachedVoters = ({ members }) => members.filter((member) => member.voter && member.reachable).length;

export function showCluster({ status, cluster, problem }) {
  if (!cluster) return;
  const { leader, term, majority, members, warnings } = cluster;
  const voters = members.filter((member) => member.voter).length;
  const zones = Map.groupBy(members, (member) => member.zone);
  const hasMajority = reachedVoters(cluster) >= majority;
  // Without a majority, the notice at the top says what no_spare would.
  const shown = warnings.filter(({ code }) => hasMajority || code !== "no_spare");
  render(byId("cluster"),
    h("div", {},
      h("h2", {}, h("span", { class: "quiet" }, "Cluster · "), problem ? `${status.name} does not answer` : headline(cluster, hasMajority)),
      h("p", { class: "quiet" },
        problem && "When last seen: ",
        leader ? `${leader} leads in term ${term}` : `No leader in term ${term}`,
        ` · a majority is ${majority} of ${voters} · seen from ${status.name}`)),
    h("div", { class: "zones" }, sortNames(zones.keys()).map((zone) =>
      h("div", {},
        (zone !== "" || zones.size > 1) && h("h3", {}, zone ? `Zone ${zone}` : "No zone"),
        h("ul", {}, zones.get(zone).map((member) => tile(member, leader, status, hasMajority && !problem)))))),
    shown.length > 0 && h("div", { class: "warnings" }, shown.map(({ code, message }) =>
      callout(code === "state_mismatch" ? "bad" : "warn", "Warning:", sentence(message)))));
}

function headline({ leader, tolerates }, hasMajority) {
  if (!hasMajority) return "No majority in reach";
  if (!leader) return "Electing a leader";
  return tolerates > 0 ? `Survives ${count(tolerates, "more failure")}` : "One more failure stops it";
}

function tile({ name, voter, reachable, lag, client_address }, leader, status, informed) {
  const role = !reachable ? "unreachable" : name === status.name ? status.role : name === leader ? "leader" : voter ? "follower" : "learner";
  return h("li", { class: `member ${role}`, title: client_address },
    h("p", { class: "row" }, h("strong", {}, name), badge(role, { leader: "accent", unreachable: "bad" }[role])),
    h("p", { class: "quiet small" }, !reachable || !informed ? "lag unknown" : lag > 0 ? `${number(lag)} behind` : "up to date"));
}
