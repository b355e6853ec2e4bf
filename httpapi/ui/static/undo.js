// Undoing a revision. It shows a dry run, and applies that very undo or none.

import { mapPath, request } from "./api.js";
import { summaryOf } from "./deeds.js";
import { Dialog, Outdated } from "./dialog.js";
import { diffView } from "./diffview.js";
import { callout, empty, h, render, warningList } from "./dom.js";
import { field, handoffField, handoffInput, reasonInput } from "./fields.js";
import { count, list, number, sentence, when } from "./format.js";
import { pagedList } from "./pager.js";

const pageRows = 50;
const pageConflicts = 8;

export function confirmUndo(model, entry) {
  const { revision, time, actor } = entry;
  const path = mapPath(model.name, "undo");
  const preview = h("div", { class: "body" }, empty("Working out the undo…"));
  // Servers that hold leases are serving, and only a handoff stops the old owner before the new one starts.
  const handoff = handoffInput(model.map, model.servers().some((s) => s.live));
  const reason = reasonInput();
  const [handoffChoice, reasonField] = [handoffField(handoff), field("Reason", reason)];
  let shown = null; // the request and its dry run, while there is one to confirm
  let asked = 0;

  // tryOut shows the dry run for the options as they are. Of overlapping calls, the latest wins.
  async function tryOut() {
    const turn = ++asked;
    const body = { revision, handoff: handoff.checked };
    dialog.offer(false);
    const { undone, problem } = await request("POST", path, { query: { dry_run: true }, body }).then((undone) => ({ undone }), (problem) => ({ problem }));
    if (turn !== asked) return;
    shown = undone && effects(undone).length > 0 ? { ...body, if_undo: undone.id } : null;
    reasonField.hidden = !shown;
    // A handoff may be the very thing that is refused.
    handoffChoice.hidden = undone ? !moves(undone) : !handoff.checked || Boolean(problem.conflicts);
    render(preview, undone ? undoView(undone) : refusalView(problem));
    dialog.offer(Boolean(shown));
  }

  async function submit(writer) {
    try {
      const undone = await writer.send("POST", path, { body: { ...shown, reason: reason.value } });
      const rest = undone.handoffs > 0 ? ` Started ${count(undone.handoffs, "handoff")}.` : "";
      return `Undid revision ${revision} of ${model.name}, as revision ${undone.revision}.${rest}`;
    } catch (problem) {
      if (problem.code !== "condition_failed") throw problem;
      await tryOut();
      throw new Outdated("The map changed while you were looking, and this is how things stand now.");
    }
  }

  const intro = h("p", { class: "quiet" }, h("bdi", {}, summaryOf(entry)), ` · ${when(time)}${actor ? ` · by ${actor}` : ""}`);
  handoffChoice.hidden = reasonField.hidden = true;
  const dialog = new Dialog(model, { title: `Undo revision ${revision}`, action: "Undo", submit, body: [intro, preview, reasonField, handoffChoice] });
  handoff.onchange = tryOut;
  tryOut();
}

const moves = ({ handoffs, diff = [] }) => handoffs > 0 || diff.some(({ before, after }) => before?.owner && after?.owner && before.owner !== after.owner);

const effects = ({ changed, servers = [], map }) =>
  [changed > 0 && count(changed, "partition"), servers.length > 0 && count(servers.length, "server"), map && "the map's settings"].filter(Boolean);

function undoView(undone) {
  const { diff = [], servers, map, handoffs, warnings } = undone;
  if (effects(undone).length === 0) return empty("Nothing to undo", "The revision changed nothing that an undo restores, such as a lease, a size or who is in sync.");
  return [
    h("p", {}, "This changes ", h("strong", {}, list(effects(undone))), ", in one new revision.", handoffs > 0 && ` It starts ${count(handoffs, "handoff")}.`),
    warningList(warnings),
    pagedList("undone", pageRows, diff, (changes) =>
      h("div", { class: "scroll differences", tabindex: 0, role: "group", "aria-label": "What would change" }, diffView({ map, servers, changes }))),
  ];
}

function refusalView({ message, conflicts, conflictCount }) {
  if (!conflicts) return callout("bad", "It cannot be undone.", message);
  return [
    callout("bad", "It cannot be undone,", "because that would overwrite later changes. Undo those first, or set what you want directly."),
    pagedList("conflicts", pageConflicts, conflicts, (page) => h("ul", { class: "reasons" }, page.map(({ detail }) => h("li", {}, sentence(detail))))),
    conflictCount > conflicts.length && h("p", { class: "quiet small" }, `The cluster names the first ${number(conflicts.length)} of ${number(conflictCount)}.`),
  ];
}
