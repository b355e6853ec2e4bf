// All that the page can do to the nodes. Each action is told to the journal.

import { list } from "../ui/format.js";
import { call, names, nodes } from "./cluster.js";
import { awaitEnd } from "./ends.js";
import { note } from "./journal.js";

let lastOwner = 7; // each write names a new server, so that it can be told from the others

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
}

function newOwner() {
  const taken = nodes.flatMap(({ log, record }) => [...log, record]).map((some) => Number(some?.owner?.match(/^s(\d{1,9})$/)?.[1] ?? 0));
  lastOwner = Math.max(lastOwner, ...taken) + 1;
  return `s${lastOwner}`;
}

// write first cuts off the nodes in apart, if there are any. What it returns has the
// node's answer, and an end: "committed", "lost", or "open" until one of those is known.
export async function write(name, apart = []) {
  if (apart.length > 0) noteSplit(apart);
  const owner = newOwner();
  const since = Math.max(...nodes.map(({ status }) => status?.revision ?? 0));
  note("", "Write", `p7 → ${owner} is sent to ${name}.`);
  const { answer, problem } = await call("POST", `nodes/${name}/write?owner=${owner}&${splitQuery(apart)}`).catch(() => ({}));
  if (answer) {
    note("good", `${name} confirms p7 → ${owner}.`, "A majority has it on disk.");
    return { owner, answer, end: "committed" };
  }
  refused(`${name} cannot confirm p7 → ${owner}.`, { problem });
  const unknown = !problem || ["outcome_unknown", "internal"].includes(problem.code);
  return unknown ? awaitEnd({ owner, since, sentTo: name }) : { owner, end: "lost" };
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
export const attempt = (action) => action().catch((error) => note("bad", "That did not work:", `${error.message}.`));
