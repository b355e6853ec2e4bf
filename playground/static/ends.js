// Follows each write whose node could not say what became of it, until the journal can.

import { call, holders, leader, nodes } from "./cluster.js";
import { note } from "./journal.js";

const open = new Set();
let asking = false;

export function awaitEnd(write) {
  open.add(Object.assign(write, { end: "open" }));
  return write;
}

export function forgetWrites() {
  for (const { owner } of open) note("warn", `The end of p7 → ${owner} is not known:`, "it was still open when partmap dev ended.");
  open.clear();
}

// settleWrites asks about one at a time, since a browser has few connections, and the polls need one.
export async function settleWrites() {
  if (asking) return;
  asking = true;
  for (const write of open) await settle(write);
  asking = false;
}

async function settle(write) {
  const { owner, since, sentTo } = write;
  // A write that no log holds may still be on its way from its node, whose own question comes after it.
  const judge = (holders(owner).length === 0 && nodes.find(({ name, running }) => running && name === sentTo)) || leader();
  if (!leader() || judge.apart !== leader().apart) return;
  const end = await call("GET", `nodes/${judge.name}/end?${new URLSearchParams({ owner, since })}`).catch(() => "open");
  if (end === "open" || !open.delete(write)) return;
  write.end = end;
  if (end === "committed") note("good", `p7 → ${owner} has committed after all,`, `though ${sentTo} could not confirm it.`);
  else note("bad", `p7 → ${owner} will never commit:`, "a majority has gone on without it.");
}
