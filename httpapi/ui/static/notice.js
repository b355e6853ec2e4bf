// Says whether what the page shows is known to be current.

import { reachedVoters } from "./cluster.js";
import { byId, callout, render } from "./dom.js";
import { when } from "./format.js";
import { hidesMap } from "./watch.js";

// A current stream is confirmed about once a second.
const confirmationLife = 4000;

// showNotice returns whether it may be old.
export function showNotice(watch, node, inThePast) {
  const { label, tone, title, text } = diagnose(watch, node);
  const since = watch.confirmedAt ? ` It was last confirmed at ${when(watch.confirmedAt)}.` : "";
  render(byId("notice"), title && callout(tone, title, `What you see may be old.${since} ${text}`));
  render(byId("link"), inThePast ? "The past" : label);
  byId("link").className = `badge ${inThePast ? "warn" : tone}`;
  document.body.classList.toggle("stale", Boolean(title));
  return Boolean(title);
}

function diagnose({ problem, confirmedAt }, { status, cluster, problem: nodeProblem }) {
  const name = status ? `Node ${status.name}` : "This node";
  const code = problem?.code;
  if (nodeProblem?.code === "forbidden") {
    return { label: "Refused", tone: "bad", title: `${name} refuses this page.`, text: nodeProblem.message };
  }
  if (nodeProblem || code === "shutting_down") {
    return { label: "Reconnecting", tone: "bad", title: `${name} does not answer.`, text: "This page reconnects by itself, and any other node serves it too." };
  }
  if (code === "no_quorum" || (cluster && reachedVoters(cluster) < cluster.majority)) {
    return { label: "No majority", tone: "bad", title: `${name} has no majority.`, text: "Changes sent here will fail until it has one again." };
  }
  if (hidesMap(problem)) return { label: "No map", tone: "" };
  if (problem || (confirmedAt && Date.now() - confirmedAt > confirmationLife)) {
    return { label: "Reconnecting", tone: "warn", title: "Updates have paused.", text: "This page catches up by itself." };
  }
  return confirmedAt ? { label: "Live", tone: "good" } : { label: "Connecting", tone: "" };
}
