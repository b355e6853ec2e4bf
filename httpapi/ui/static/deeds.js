// What a revision, or its change of one partition, is called.

import { h } from "./dom.js";
import { list } from "./format.js";
import { partitionLink, serverLink } from "./links.js";
import { withShortNames } from "./names.js";

const fieldNames = { standbys: "standbys", in_sync: "standbys in sync", meta: "meta", size: "size", zones: "zones", apart: "group", pool: "pool", pin: "pin" };

// summaryOf is the cluster's summary. That has a pause of failover, the end of a lease and a server
// that leaves as changes of fields, though nobody set them, so those get their own words.
export function summaryOf({ summary, map, servers = [] }) {
  const sets = ({ fields = [] }, name) => fields.some(({ field }) => field === name);
  const phrases = summary.split("; ").flatMap((phrase) => {
    if (map && phrase.startsWith("settings") && sets(map, "failover_paused")) {
      return [map.after.failover_paused ? "failover paused" : "failover resumed", ...(map.fields.length > 1 ? [phrase] : [])];
    }
    const changed = servers.find(({ server }) => phrase.startsWith(`server ${server}: `));
    if (changed && sets(changed, "live")) return `server ${changed.server} ${changed.after.live ? "is live" : "went down"}`;
    return changed && sets(changed, "leaving") && changed.after.leaving ? `server ${changed.server} is leaving` : phrase;
  });
  return withShortNames(phrases.join("; "));
}

const quiet = (text) => h("span", { class: "quiet" }, text);

export const parentLinks = (parents) => parents.map((parent, i) => [i > 0 && quiet(" and "), partitionLink(parent)]);

// deedOf returns null if it cannot tell. A change may have the record before it, or just that record's target.
export function deedOf({ previous_owner, before, target = before?.handoff?.to, record, succeeds }, ofRange) {
  if (!record) return quiet(ofRange ? "split or merged" : "deleted");
  const { owner, handoff, parents, epoch, revision } = record;
  if (succeeds) return [quiet(parents.length > 1 ? "merged from " : "split from "), parentLinks(parents)];
  if (owner !== previous_owner) {
    if (!previous_owner) return [quiet("given to "), serverLink(owner)];
    return [quiet("moved from "), serverLink(previous_owner), quiet(" to "), serverLink(owner)];
  }
  const stays = owner ? [quiet(", still on "), serverLink(owner)] : quiet(", still unowned");
  if (target && !handoff) return [quiet("handoff to "), serverLink(target), quiet(" cancelled"), stays];
  if (handoff?.id === revision) return [quiet("began a handoff to "), serverLink(handoff.to)];
  const changed = before ? Object.keys(fieldNames).filter((field) => JSON.stringify(before[field]) !== JSON.stringify(record[field])) : [];
  if (changed.length > 0) return [quiet(`${list(changed.map((field) => fieldNames[field]))} changed`), stays];
  if (handoff) return [quiet(`${handoff.phase} a handoff to `), serverLink(handoff.to)];
  if (!owner) return quiet("has no owner");
  return epoch === revision ? [quiet("has a new epoch"), stays] : null;
}
