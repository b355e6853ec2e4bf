// Requests to the node that served the page.

import { askForToken, token } from "./token.js";
import { inPlainWords } from "./words.js";

// Outlasts the node's own wait for a majority, so that its answer comes first.
const patience = 15_000;

// Problem is a refusal by the node, or with the code "unreachable", its silence. Its message is whole sentences.
export class Problem extends Error {
  constructor({ code, detail, current, conflicts, conflict_count }) {
    super(inPlainWords(code, detail));
    Object.assign(this, { code, current, conflicts, conflictCount: conflict_count });
  }
}

const unreachable = () => new Problem({ code: "unreachable", detail: "This node does not answer" });

export const mapPath = (map, ...parts) => ["v1/maps", ...[map, ...parts].map(encodeURIComponent)].join("/");

// open returns a successful response, asking for a token as often as it takes.
export async function open(method, path, { query = {}, body, headers, signal } = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  for (;;) {
    const sent = token();
    const response = await fetch(`${path}?${search}`, {
      method,
      body: body && JSON.stringify(body),
      headers: { ...headers, ...(sent && { Authorization: `Bearer ${sent}` }) },
      cache: "no-store",
      signal: signal ?? AbortSignal.timeout(patience),
    }).catch(() => Promise.reject(unreachable()));
    if (response.ok) return response;
    // What is no problem document comes from a proxy in front of a node that is down.
    const problem = await response.json().catch(() => ({}));
    if (!problem.code) throw unreachable();
    if (problem.code !== "unauthenticated") throw new Problem(problem);
    if (token() === sent) await askForToken();
  }
}

export async function request(method, path, options) {
  const response = await open(method, path, options);
  return response.json().catch(() => Promise.reject(unreachable()));
}

// read answers from the node's own copy, so it works without a majority. The
// watch is what says whether that copy is current.
export const read = (path, query) => request("GET", path, { query: { ...query, consistency: "stale" } });
