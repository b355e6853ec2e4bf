// The nodes as last seen, and all that the page can do to them. Each action
// is told to the journal, as is each change that a poll finds.

import { list } from "../ui/format.js";
import { note } from "./journal.js";

export let nodes = [];
const adrift = new Set(); // the nodes that lost both their leader and the majority
let lastOwner = 7; // each write names a new server, so that it can be told from the others

export const majority = () => Math.floor(nodes.length / 2) + 1;
export const roleOf = (node) => node.status?.role ?? "stopped";
export const isSplit = () => nodes.some((node) => node.apart) && nodes.some((node) => !node.apart);
export const names = (some) => list(some.map((node) => node.name));
export const uncommitted = ({ status, log }) => log.filter(({ index }) => status && index > status.commit);

// leader returns the one that a majority follows. A cut-off node may still believe that it leads.
export const leader = () =>
  nodes.find((node) => roleOf(node) === "leader" &&
    nodes.filter(({ status, apart }) => apart === node.apart && status?.leader === node.name).length >= majority());

async function call(method, path) {
  const response = await fetch(path, { method });
  const body = await response.json();
  if (!response.ok) throw new Error(body.detail);
  return body;
}

export async function poll() {
  const before = nodes;
  nodes = await call("GET", "nodes");
  lastOwner = Math.max(lastOwner, ...nodes.flatMap(({ log }) => log.map(({ owner }) => Number(owner.slice(1)) || 0)));
  before.forEach((old, i) => compare(old, nodes[i]));
}

function compare(old, { name, status, log, reaches }) {
  if (!old.status || !status) return;
  const dropped = uncommitted(old).filter((was) => !log.some((now) => now.index === was.index && now.term === was.term));
  if (status.role === "leader" && old.status.role !== "leader") note("accent", `${name} leads`, `in term ${status.term}.`);
  else if (old.status.role === "leader" && status.role !== "leader") {
    note("warn", `${name} steps down,`, status.term > old.status.term ? "since a newer term has begun." : "since it hears from no majority.");
  }
  // In an ordinary election all follow at once, which is not worth a line each.
  if (!status.leader && reaches.length < majority()) adrift.add(name);
  else if (status.leader && adrift.delete(name) && status.leader !== name) note("", `${name} follows ${status.leader}`, `in term ${status.term}.`);
  for (const { owner } of dropped) note("bad", `${name} drops p7 → ${owner},`, "which never committed, and takes the leader's log instead.");
}

const splitQuery = (apart) => new URLSearchParams(apart.map((name) => ["apart", name]));

function noteSplit(apart) {
  note("bad", "The network splits:", `${list(apart)} | ${names(nodes.filter(({ name }) => !apart.includes(name)))}.`);
}

export async function split(apart) {
  await call("PUT", `split?${splitQuery(apart)}`);
  if (apart.length === 0) note("good", "The network heals.");
  else noteSplit(apart);
}

export async function power(name, on) {
  await call("POST", `nodes/${name}/${on ? "start" : "stop"}`);
  note("", on ? `${name} starts,` : `${name} stops.`, on ? "with the log that it had." : "");
}

export async function lead(name) {
  const outcome = await call("POST", `nodes/${name}/lead`);
  if (!outcome.answer) refused(`${name} cannot take the lead.`, outcome);
  return outcome;
}

// write first cuts off the nodes in apart, if there are any.
export async function write(name, apart = []) {
  if (apart.length > 0) noteSplit(apart);
  const owner = `s${++lastOwner}`;
  note("", "Write", `p7 → ${owner} is sent to ${name}.`);
  const outcome = await call("POST", `nodes/${name}/write?owner=${owner}&${splitQuery(apart)}`);
  if (outcome.answer) note("good", `${name} confirms p7 → ${owner}.`, "A majority has it on disk.");
  else refused(`${name} cannot confirm p7 → ${owner}.`, outcome);
  return { ...outcome, owner };
}

export async function read(name) {
  const outcome = await call("POST", `nodes/${name}/read`);
  if (outcome.answer) note("good", `${name} reads p7 → ${outcome.answer.owner ?? "nobody"},`, "after a majority confirmed that this is current.");
  else refused(`${name} gives no owner for p7.`, outcome);
  return outcome;
}

function refused(what, { problem }) {
  const why = { outcome_unknown: "it may yet apply, or never", no_quorum: "no majority answered, so nothing was done" }[problem?.code];
  note("warn", what, problem ? `${problem.status} ${problem.code}: ${why ?? problem.detail}.` : "It does not answer.");
}

// attempt runs an action, and reports if the playground itself refused it.
export const attempt = (action) => action().catch((error) => note("bad", "That did not work:", error.message));
