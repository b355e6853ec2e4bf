// Rebalancing and draining. Each shows a plan, and applies that plan or none.

import { mapPath, request } from "./api.js";
import { Dialog, Outdated } from "./dialog.js";
import { empty, h, render } from "./dom.js";
import { checkField, field, handoffField, handoffInput, reasonInput } from "./fields.js";
import { count } from "./format.js";
import { isEmpty, planView, roundsText, warns } from "./planview.js";

export function confirmRebalance(model) {
  review(model, {
    title: "Rebalance",
    action: "Apply this plan",
    path: mapPath(model.name, "rebalance"),
    whenDone: "Every server is as near its share as it can be.",
  });
}

export function confirmDrain(model, { server, state }) {
  const noneRegistered = !model.servers().some((s) => s.registered);
  review(model, {
    title: `Drain ${server}`,
    action: "Drain",
    path: mapPath(model.name, "servers", server, "drain"),
    intro: "This marks it as draining, so that it gets nothing new, and moves what it has and nothing else." +
      (noneRegistered ? " It also registers the other owners, so that they can take its partitions." : ""),
    whenDone: `Nothing more is planned for ${server}.`,
    drain: server,
    marks: state !== "draining",
  });
}

// review previews a plan, and has the cluster apply it. A drain that marks its server is worth confirming even with nothing to move.
function review(model, { title, action, path, intro, whenDone, drain, marks }) {
  const preview = h("div", { class: "body" }, empty("Planning…"));
  // Servers that hold leases are serving, and only a handoff stops the old owner before the new one starts.
  const handoff = handoffInput(model.map, model.servers().some((s) => s.live));
  const [reason, acceptLoss] = [reasonInput(), h("input", { id: "accept-loss", type: "checkbox" })];
  const lossField = checkField(acceptLoss, "Accept the loss of data", "Dead owners' partitions go to servers that may have none of their data.");
  const options = h("div", { class: "body", hidden: "" }, field("Reason", reason), handoffField(handoff), lossField);
  let shown; // the request that applies the plan on show
  let asked = 0;

  // replan shows the plan for the options as they are. Of overlapping calls, the latest wins.
  async function replan() {
    const turn = ++asked;
    const choices = { handoff: handoff.checked, accept_loss: acceptLoss.checked };
    dialog.offer(false);
    const { plan, problem } = await request("POST", mapPath(model.name, "plan"), { body: { ...choices, drain } }).then((plan) => ({ plan }), (problem) => ({ problem }));
    if (turn !== asked) return;
    if (problem) return render(preview, empty("There is no plan to show", problem.message, " ", h("button", { type: "button", class: "plain", onclick: replan }, "Try again")));
    // A plan by load changes with every report, so its id would hardly ever hold.
    shown = { ...choices, ...(model.map?.balance === "load" ? { moves: plan.moves, standby_changes: plan.standby_changes } : { if_plan: plan.id }) };
    const stuck = warns(plan, "no_eligible_server");
    lossField.hidden = !acceptLoss.checked && !warns(plan, "no_copy");
    options.hidden = stuck || (isEmpty(plan) && plan.lower_bound === 0 && lossField.hidden && !marks);
    render(preview, planView(plan, whenDone));
    dialog.offer(!stuck && (!isEmpty(plan) || marks));
  }

  async function submit(writer) {
    try {
      return outcome(await writer.send("POST", path, { body: { ...shown, reason: reason.value } }), { byHandoff: shown.handoff, drain, marks });
    } catch (problem) {
      if (problem.code !== "condition_failed") throw problem;
      await replan();
      throw new Outdated("The map changed while you were looking, and this is the plan as it stands now.");
    }
  }

  const dialog = new Dialog(model, { title, action, submit, body: [intro && h("p", { class: "quiet" }, intro), preview, options] });
  handoff.onchange = acceptLoss.onchange = replan;
  replan();
}

function outcome(applied, { byHandoff, drain, marks }) {
  const { moves, standby_changes, rounds_left, after } = applied;
  const kept = drain && Object.hasOwn(after ?? {}, drain) ? after[drain] : 0;
  return [
    marks && `${drain} is marked as draining.`,
    moves.length > 0 && `${byHandoff ? "Handing over" : "Moved"} ${count(moves.length, "partition")}.`,
    moves.length === 0 && standby_changes.length > 0 && `Changed the standbys of ${count(standby_changes.length, "partition")}.`,
    kept > 0 && `It keeps ${count(kept, "partition")} for now.`,
    rounds_left > 0 && `${roundsText(applied)} ${drain ? `Keep ${drain} running, and drain it again.` : "Plan again for the next."}`,
  ].filter(Boolean).join(" ") || "Those moves had been made already.";
}
