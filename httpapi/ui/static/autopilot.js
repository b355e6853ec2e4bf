// What the autopilot is doing and why it waits, and its switch.

import { mapPath, request } from "./api.js";
import { Dialog } from "./dialog.js";
import { badge, byId, h, render } from "./dom.js";
import { count } from "./format.js";
import { hasAutopilot } from "./gauges.js";
import { plain } from "./words.js";

const tones = { settled: "good", moving: "accent", waiting: "warn", blocked: "bad" };

export function showAutopilot(model, gauges, cluster) {
  const card = byId("autopilot");
  card.hidden = !model.map || model.past || !hasAutopilot(cluster);
  if (card.hidden) return;
  const { autopilot: on = false, balance = "count" } = model.map;
  const status = on ? gauges.autopilot : null;
  render(card,
    h("header", {},
      h("div", { class: "row" }, h("h2", {}, "Autopilot"), badge(status?.state ?? (on ? "on" : "off"), tones[status?.state])),
      h("button", { id: "switch", class: "plain", onclick: () => confirmSwitch(model, !on, balance) }, on ? "Turn off…" : "Turn on…")),
    status && [
      h("p", {}, progress(status, model.handoffs)),
      h("ul", { class: "reasons" }, status.reasons.map(({ code, message }) => h("li", {}, h("code", {}, code), " ", plain(message)))),
      h("p", { class: "quiet small" }, `By ${balance} · ${count(status.budget_left, "move")} left in the budget`),
    ]);
}

// The watch knows of handoffs sooner than the status does.
function progress({ state, moves_left }, handoffs) {
  const parts = [handoffs > 0 && `${count(handoffs, "handoff")} under way`, moves_left > 0 && `${count(moves_left, "move")} to start`].filter(Boolean);
  if (parts.length > 0) return `${parts.join(", ")}.`;
  return state === "settled" ? "Nothing is left to do." : "No handoff is under way.";
}

function confirmSwitch(model, on, balance) {
  const word = on ? "on" : "off";
  new Dialog(model, {
    title: `Turn the autopilot ${word}`,
    action: `Turn ${word}`,
    body: h("p", { class: "quiet" }, on
      ? `The cluster then places the partitions of ${model.name} and balances them by ${balance}, by handoffs between servers that hold leases. It may start at once.`
      : "Handoffs under way end as usual, and it starts no more. Servers that leave then keep their partitions."),
    async submit(writer) {
      await request("GET", mapPath(model.name)); // the write would create a map that has just been deleted
      await writer.send("PUT", mapPath(model.name), { body: { autopilot: on } });
      return `The autopilot is ${word}.`;
    },
  });
}
