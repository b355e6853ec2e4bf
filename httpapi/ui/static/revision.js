// One revision in the details: who made it and why, and its diff, a page at a time.

import { mapPath, read } from "./api.js";
import { summaryOf } from "./deeds.js";
import { diffView } from "./diffview.js";
import { callout, facts, h } from "./dom.js";
import { when } from "./format.js";
import { Pace } from "./pace.js";
import { firstPlace, placeButtons } from "./pager.js";
import { href } from "./route.js";
import { confirmUndo } from "./undo.js";
import { hidesMap } from "./watch.js";

const pageRows = 12;

export class RevisionDiff {
  entry = undefined; // null if history has no such revision of this map
  page = null;
  place = firstPlace; // of the page that is wanted
  #pace = new Pace();

  constructor(map, revision) {
    Object.assign(this, { map, revision });
  }

  get problem() {
    return this.#pace.problem;
  }

  // update resolves to whether it read anything.
  async update() {
    return this.page?.place !== this.place && !hidesMap(this.problem) && this.#pace.run(() => this.#read());
  }

  async #read() {
    const { map, revision, place } = this;
    if (this.entry === undefined) {
      const { revisions: [entry] } = await read(mapPath(map, "revisions"), { before: revision + 1, limit: 1 });
      this.entry = entry?.revision === revision ? entry : null;
    }
    const page = await read(mapPath(map, "diff"), { from: revision - 1, to: revision, limit: pageRows, after: place.after });
    this.page = { ...page, place };
  }
}

export function revisionView(model, diff, refresh) {
  const { revision, entry, page, problem } = diff;
  return [
    entry && facts([
      ["What", h("bdi", {}, summaryOf(entry))],
      ["When", when(entry.time)],
      entry.actor && ["By", entry.actor],
      entry.reason && ["Reason", h("bdi", {}, entry.reason)],
    ]),
    problem && callout("bad", "Its diff could not be read.", problem.message),
    page && !entry && h("p", { class: "quiet" }, "That revision did not change this map."),
    page && entry && [
      h("p", { id: "actions", class: "row" }, model.past
        ? h("a", { id: "live-to-undo", href: href({ revision, at: null }) }, "Go back to live to undo it")
        : h("button", { id: "undo", onclick: () => confirmUndo(model, entry) }, "Undo…")),
      h("div", { class: "differences" }, diffView(page)),
      placeButtons("diff", page, page.changes.length, entry.changed, (place) => {
        diff.place = place;
        refresh();
      }),
    ],
  ];
}
