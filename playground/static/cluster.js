// The nodes as last seen.

import { list } from "../ui/format.js";

export let nodes = [];
export let run; // differs each time that partmap dev is started
export let rewirings = 0; // how often the network has been split or healed, by anyone
const waiting = [];

export const majority = () => Math.floor(nodes.length / 2) + 1;
export const roleOf = (node) => node.status?.role ?? "stopped";
export const isSplit = () => nodes.some((node) => node.apart) && nodes.some((node) => !node.apart);
export const names = (some) => list(some.map((node) => node.name));
export const stopped = () => nodes.filter((node) => !node.running);
export const holders = (owner) => nodes.filter(({ log }) => log.some((logged) => logged.owner === owner));

// leader returns the one that a majority follows. A cut-off node may still believe that it leads.
export const leader = () =>
  nodes.find((node) => roleOf(node) === "leader" &&
    nodes.filter(({ status, apart }) => apart === node.apart && status?.leader === node.name).length >= majority());

export async function call(method, path) {
  const response = await fetch(path, { method }).catch(() => null);
  const body = await response?.json().catch(() => null);
  if (!response?.ok || body === null) throw new Error(body?.detail ?? "partmap dev does not answer");
  return body;
}

// poll looks at the nodes, and has the page take that in before anyone who waits goes on. It returns whether it saw them.
export async function poll(takeIn) {
  const [asked, before] = [waiting.length, { nodes, run }];
  const view = await call("GET", "nodes").catch(() => null);
  if (!view) return false;
  ({ nodes, run, rewirings } = view);
  takeIn(before);
  waiting.splice(0, asked).forEach((wake) => wake());
  return true;
}

// nextLook resolves once the nodes have been seen as they were after this call.
export const nextLook = () => new Promise((wake) => waiting.push(wake));
