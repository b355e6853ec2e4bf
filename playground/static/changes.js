// Tells the journal what the nodes did between two looks.

import { majority, nodes } from "./cluster.js";
import { note } from "./journal.js";

const adrift = new Set(); // the nodes that lost both their leader and the majority

export function noteRestart() {
  adrift.clear();
  note("accent", "partmap dev has restarted.", "The lines below are about its earlier run.");
}

export const noteChanges = (before) => before.forEach((old, i) => compare(old, nodes[i]));

function compare(old, { name, status, log, reaches }) {
  if (!old.status || !status) return;
  if (status.role === "leader" && old.status.role !== "leader") note("accent", `${name} leads`, `in term ${status.term}.`);
  else if (old.status.role === "leader" && status.role !== "leader") {
    note("warn", `${name} steps down,`, status.term > old.status.term ? "since a newer term has begun." : "since it hears from no majority.");
  }
  // In an ordinary election all follow at once, which is not worth a line each.
  if (!status.leader && reaches.length < majority()) adrift.add(name);
  else if (status.leader && adrift.delete(name) && status.leader !== name) note("", `${name} follows ${status.leader}`, `in term ${status.term}.`);
  // That is not the write's end: if its request still waits, the new leader logs it again.
  const dropped = old.log.filter((was) => was.index > old.status.commit && !log.some((now) => now.index === was.index && now.term === was.term));
  for (const { owner, term } of dropped) {
    if (log.some((now) => now.owner === owner)) note("", `${name} logs p7 → ${owner} again,`, `in place of its entry of term ${term}: the write has gone on to the new leader.`);
    else note("bad", `${name} drops p7 → ${owner}`, `of term ${term} from its log, and takes the leader's entries instead.`);
  }
}
