// Rebalancing and draining. Each shows a plan, and applies that plan or none.

import { mapPath, request } from "./api.js";
import { Outdated, confirm, field, handoffField, handoffInput, reasonInput } from "./dialog.js";
import { callout, empty, h, render } from "./dom.js";
import { count, number, sentence, sortNames } from "./format.js";
import { swatch } from "./route.js";

const maxRows = 200;

export function confirmRebalance(model) {
  review(model, { title: `Rebalance ${model.name}`, action: "Apply this plan", whatIf: {} });
}

export function confirmDrain(model, server) {
  const put = (write, name, body) => write("PUT", mapPath(model.name, "servers", name), { body });
  const noneRegistered = !model.servers().some((s) => s.registered);
  review(model, {
    title: `Drain ${server}`,
    action: "Drain",
    intro: `This marks ${server} as draining, so that it gets nothing new, and moves what it has.` +
      (noneRegistered ? " It also registers the other owners, which from then on is what earns a share." : ""),
    whatIf: { remove: [server] },
    prepared: `${server} is marked as draining. `,
    async prepare(write, plan) {
      for (const name of noneRegistered ? Object.keys(plan.before) : []) await put(write, name, {});
      await put(write, server, { state: "draining" });
    },
  });
}

export function confirmActivate(model, { server, state }) {
  confirm({
    title: `Make ${server} active`,
    action: "Make active",
    body: h("p", { class: "quiet" }, `It is ${state} now. Nothing moves until the next rebalance gives it its share.`),
    async submit(write) {
      await write("PUT", mapPath(model.name, "servers", server), { body: { state: "active" } });
      return `${server} is active.`;
    },
  });
}

// review previews a plan. If there is a prepare, that makes the what-if come true.
function review(model, { title, action, intro, whatIf, prepare, prepared }) {
  const makePlan = () => request("POST", mapPath(model.name, "plan"), { body: whatIf });
  const preview = h("div", { class: "body" }, empty("Planning…"));
  const [reason, handoff] = [reasonInput(), handoffInput()];
  const options = h("div", { class: "body", hidden: "" }, field("Reason", reason), handoffField(handoff));
  let plan;
  let isPrepared = false;

  function show(fresh) {
    plan = fresh;
    const stuck = plan.warnings.some(({ code }) => code === "no_eligible_server");
    options.hidden = stuck || isEmpty(plan);
    dialog.button.hidden = stuck || (isEmpty(plan) && !prepare);
    render(preview, planView(plan, stuck));
  }

  function outdated(fresh) {
    show(fresh);
    return new Outdated(`${isPrepared ? prepared : ""}The map changed while you were looking, and this is the plan as it stands now.`);
  }

  async function submit(write) {
    if (prepare && !isPrepared) {
      const fresh = await makePlan();
      if (fresh.id !== plan.id) throw outdated(fresh);
      await prepare(write, plan);
      isPrepared = true;
    }
    try {
      await write("POST", mapPath(model.name, "rebalance"), { body: { if_plan: plan.id, reason: reason.value, handoff: handoff.checked } });
    } catch (problem) {
      throw problem.code === "condition_failed" ? outdated(await makePlan()) : problem;
    }
    const moves = plan.moves.length;
    return `${isPrepared ? prepared : ""}${handoff.checked ? `Started ${count(moves, "handoff")}` : `Moved ${count(moves, "partition")}`}.`;
  }

  const dialog = confirm({ title, action, submit, body: [intro && h("p", { class: "quiet" }, intro), preview, options] });
  dialog.button.hidden = true;
  makePlan().then(show, (problem) => {
    render(preview);
    dialog.fail(problem);
  });
}

const isEmpty = (plan) => plan.moves.length + plan.standby_changes.length === 0;

function planView(plan, stuck) {
  const { moves, standby_changes, lower_bound, before, after } = plan;
  const warnings = plan.warnings.map(({ message }) => callout("warn", "Warning:", sentence(message)));
  if (stuck) return warnings;
  if (isEmpty(plan)) return [empty("Nothing to move", "Every server is as near its share as it can be."), warnings];
  const changed = sortNames(Object.keys(after)).filter((server) => after[server] !== before[server]);
  const signed = (n) => (n > 0 ? `+${number(n)}` : `−${number(-n)}`);
  return [
    h("p", {},
      h("strong", {}, count(moves.length, "move")),
      moves.length === lower_bound ? ", the fewest that will do" : ` of the ${number(lower_bound)} needed`,
      standby_changes.length > 0 && `, and new standbys for ${count(standby_changes.length, "partition")}`, "."),
    changed.length > 0 && table(["Server", "Now", "After", "Change"], changed, (server) =>
      [h("span", { class: "name" }, swatch(server), server), number(before[server] ?? 0), number(after[server]), signed(after[server] - (before[server] ?? 0))]),
    moves.length > 0 && h("details", {}, h("summary", {}, "Moves"),
      table(["Partition", "From", "To"], moves, ({ partition, from, to }) => [partition, from ?? "nobody", to])),
    standby_changes.length > 0 && h("details", {}, h("summary", {}, "Standbys"),
      table(["Partition", "Standbys"], standby_changes, ({ partition, standbys }) => [partition, standbys.join(", ") || "none"])),
    warnings,
  ];
}

const table = (titles, items, toCells) =>
  h("div", { class: "scroll" },
    h("table", {},
      h("tr", {}, titles.map((title) => h("th", {}, title))),
      items.slice(0, maxRows).map((item) => h("tr", {}, toCells(item).map((cell) => h("td", {}, cell))))),
    items.length > maxRows && h("p", { class: "quiet small" }, `and ${number(items.length - maxRows)} more`));
