// Cancelling a handoff, on condition that it is still as shown.

import { mapPath, request } from "./api.js";
import { Dialog, Outdated, Unchanged } from "./dialog.js";
import { h, render, wrappable } from "./dom.js";
import { field, reasonInput } from "./fields.js";

const named = (server) => h("strong", {}, wrappable(server));

export function confirmCancel(model, partition) {
  const path = mapPath(model.name, "partitions", partition);
  const [summary, reason] = [h("p", { class: "quiet" }, "Reading its record…"), reasonInput()];
  const reasonField = field("Reason", reason);
  let shown;

  function show(record) {
    const { owner, handoff } = (shown = record ?? {});
    render(summary, handoff
      ? [named(owner ?? "Nobody"), " owns it, and its handoff to ", named(handoff.to), ` is ${handoff.phase}. Cancelling leaves it where it is.`]
      : record ? ["It has no handoff now, and ", named(owner ?? "nobody"), " owns it."] : "It no longer exists.");
    reasonField.hidden = !handoff;
    dialog.offer(Boolean(handoff));
  }

  async function submit(writer) {
    try {
      const { owner } = await writer.send("DELETE", `${path}/handoff`, { headers: { "If-Match": `"${shown.revision}"` }, body: { reason: reason.value } });
      return `Cancelled the handoff of ${partition}, which stays with ${owner ?? "nobody"}.`;
    } catch (problem) {
      if (problem.code !== "condition_failed") throw problem;
      show(problem.current);
      throw shown.handoff ? new Outdated(`${partition} changed while you were looking.`) : new Unchanged("The handoff had already ended.");
    }
  }

  const dialog = new Dialog(model, { title: `Cancel the handoff of ${partition}`, action: "Cancel the handoff", dismissal: "Close", submit, body: [summary, reasonField] });
  dialog.offer(false);
  request("GET", path).then(show, (problem) => dialog.fail(problem));
}
