// Polls the nodes, and shows them.

import { byId, callout, h, render } from "../ui/dom.js";
import { noteChanges, noteRestart } from "./changes.js";
import { isSplit, leader, majority, names, nodes, poll, run } from "./cluster.js";
import { forgetWrites, settleWrites } from "./ends.js";
import { showGuide, startAgain } from "./guide.js";
import { forgetChoice, showNetwork } from "./network.js";
import { showNodes } from "./nodes.js";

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

function takeIn(before) {
  if (before.run && before.run !== run) {
    [noteRestart, forgetWrites, forgetChoice].forEach((forget) => forget());
    startAgain("partmap dev was restarted, so these are not the nodes that the steps began with.");
  } else {
    noteChanges(before.nodes);
  }
  settleWrites();
  [showSummary, showNetwork, showNodes, showGuide].forEach((show) => show());
}

for (;;) {
  const answered = await poll(takeIn);
  render(byId("notice"), !answered && callout("bad", "The playground does not answer.", "This page reconnects once partmap dev runs again."));
  await new Promise((resolve) => setTimeout(resolve, pollPause));
}
