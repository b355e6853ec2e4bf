// Polls the nodes, and shows them.

import { byId, callout, h, render } from "../ui/dom.js";
import { isSplit, leader, majority, names, nodes, poll } from "./cluster.js";
import { showNetwork } from "./network.js";
import { showNodes } from "./nodes.js";
import { showStory } from "./story.js";

const pollPause = 200;

function showSummary() {
  const sides = Map.groupBy(nodes.filter((node) => node.running), (node) => node.apart);
  const canElect = [...sides.values()].some((side) => side.length >= majority());
  const outside = nodes.filter((node) => node.running && leader() && node.apart !== leader().apart);
  const headline = leader() ? `${leader().name} leads in term ${leader().status.term}` : canElect ? "Electing a leader" : "No majority, so no leader";
  render(byId("summary"),
    h("h2", { class: "headline" }, headline),
    h("p", { class: "quiet" },
      `These are real nodes, on real files and sockets. A majority is ${majority()} of ${nodes.length}.`,
      isSplit() && outside.length > 0 && ` ${names(outside)} can confirm nothing until the network heals.`));
  const port = nodes.find((node) => node.running)?.address.split(":").at(-1);
  render(byId("links"), port && h("a", { href: `//${location.hostname}:${port}/` }, "Dashboard"));
}

for (;;) {
  const failure = await poll().catch((error) => error);
  render(byId("notice"), failure && callout("bad", "The playground does not answer.", "This page reconnects once partmap dev runs again."));
  if (!failure) [showSummary, showNetwork, showNodes, showStory].forEach((show) => show());
  await new Promise((resolve) => setTimeout(resolve, pollPause));
}
