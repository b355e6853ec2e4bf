// Moving one partition, on condition that its record is still the one shown.

import { mapPath, request } from "./api.js";
import { Dialog, Outdated, Unchanged } from "./dialog.js";
import { h, render, warningList, wrappable } from "./dom.js";
import { field, handoffField, handoffInput, nameInput, reasonInput } from "./fields.js";

const maxSuggestions = 1000;

export function confirmMove(model, shown) {
  const { partition } = shown;
  const summary = h("p", { class: "quiet" });
  const describe = () => render(summary,
    h("strong", {}, wrappable(shown.owner ?? "Nobody")), ` owns it as of revision ${shown.revision}`,
    shown.handoff && wrappable(`, and is handing it to ${shown.handoff.to}`), ". It moves only if its record has not changed since.");
  const target = nameInput({ id: "target", list: "targets", required: "", autofocus: "", placeholder: "A server's name" });
  const suggestions = model.servers().filter((s) => s.server !== shown.owner && s.state === "active" && !s.leaving && s.live !== false).slice(0, maxSuggestions);
  const [reason, handoff] = [reasonInput(), handoffInput(model.map)];
  let warned = ""; // of what the dialog now warns

  // passesDryRun shows any warning that is new.
  async function passesDryRun(to) {
    // A dry run knows only direct moves, and force lets it try one in a map that allows none.
    const body = { changes: [{ partition, owner: to, if_revision: shown.revision }], force: handoff.disabled || undefined };
    const { changed, warnings = [] } = await request("POST", mapPath(model.name, "changes"), { query: { dry_run: true }, body });
    if (changed === 0) throw new Unchanged(`${to} already owns ${partition}.`);
    if (warnings.length === 0 || JSON.stringify(warnings) === warned) return true;
    warned = JSON.stringify(warnings);
    dialog.insist("Go ahead anyway", warningList(warnings));
    return false;
  }

  async function submit(writer) {
    const to = target.value.trim();
    const path = mapPath(model.name, "partitions", partition);
    const headers = { "If-Match": `"${shown.revision}"` };
    try {
      if (!writer.inDoubt && !(await passesDryRun(to))) return null;
      if (!dialog.open) return null;
      if (handoff.checked) await writer.send("POST", `${path}/handoff`, { headers, body: { to, reason: reason.value } });
      else await writer.send("PUT", path, { headers, query: { reason: reason.value }, body: { owner: to } });
    } catch (problem) {
      forgetWarnings();
      throw problem.code === "condition_failed" ? catchUp(problem.current ?? problem.conflicts?.[0].current, to) : problem;
    }
    return handoff.checked ? `Started handing ${partition} to ${to}.` : `Moved ${partition} to ${to}.`;
  }

  // catchUp shows the record as it is now, and returns why nothing moved.
  function catchUp(current, to) {
    if (!current) {
      dialog.offer(false);
      return new Unchanged(`${partition} no longer exists.`);
    }
    shown = current;
    describe();
    if (shown.owner === to) return new Unchanged(`${to} already owns ${partition}, since revision ${shown.epoch}.`);
    return new Outdated(`${partition} changed while you were looking, and ${shown.owner ?? "nobody"} owns it now.`);
  }

  function forgetWarnings() {
    warned = "";
    dialog.relent();
  }

  describe();
  target.oninput = forgetWarnings;
  const dialog = new Dialog(model, {
    title: `Move ${partition}`,
    action: "Move",
    submit,
    body: [
      summary,
      field("New owner", target),
      h("datalist", { id: "targets" }, suggestions.map((s) => h("option", { value: s.server }))),
      field("Reason", reason),
      handoffField(handoff),
    ],
  });
}
