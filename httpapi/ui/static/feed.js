// A map's newest revisions, or of a map in the past, those up to then.

import { mapPath, read } from "./api.js";
import { byId, empty, h, render } from "./dom.js";
import { changeList, readHistory, summarise } from "./history.js";
import { Pace } from "./pace.js";

const firstRows = 12;
const pageRows = 50;
const longestPause = 10_000; // history is trimmed without a word from the watch

export class Feed {
  revisions = []; // newest first, with none left out between them
  oldest = null; // the first at which the map can be read
  next = 0; // where older ones start, if there are any
  #model;
  #rows = firstRows;
  #details = new Map(); // by revision: the first partitions of the newest ones
  #version = null; // of the model, when it was last read
  #readAt = 0;
  #pace = new Pace({ pause: 100, restPerWork: 5, longestRest: 3000 });

  constructor(model) {
    this.#model = model;
  }

  // add takes an event that the model has yet to apply.
  add(event) {
    const details = summarise(event);
    for (const change of details.named) change.target = this.#model.cell(change.partition)?.target;
    this.#keepDetails([...this.#details.values(), details]);
  }

  // reload is for a map that was replaced, which may have another history.
  async reload() {
    [this.revisions, this.#details] = [[], new Map()];
    const { revisions } = await readHistory(this.#model.name, { limit: 500 }).catch(() => ({ revisions: [] })); // summaries will do
    // What the watch has brought meanwhile says more, so it comes last and wins.
    this.#keepDetails([...revisions, ...this.#details.values()]);
  }

  #keepDetails(details) {
    this.#details = new Map(details.sort((a, b) => a.revision - b.revision).slice(-pageRows).map((one) => [one.revision, one]));
  }

  // update resolves to whether it read anything.
  async update() {
    const { map, version } = this.#model;
    if (!map || document.hidden) return false;
    if (version !== this.#version || Date.now() - this.#readAt > longestPause) return this.#pace.run(() => this.#readNewest());
    return this.next > 0 && this.revisions.length < this.#rows && this.#pace.run(() => this.#readOlder());
  }

  async #readNewest() {
    const { version, past, revision } = this.#model;
    const { revisions, oldest, next = 0 } = await this.#readPage(past ? revision + 1 : null);
    const joint = this.revisions.findIndex((known) => known.revision === revisions.at(-1)?.revision);
    const all = [...revisions, ...(joint >= 0 && next > 0 ? this.revisions.slice(joint + 1) : [])];
    if (all.length === revisions.length) this.next = next;
    this.revisions = all.slice(0, Math.max(pageRows, this.#rows));
    if (this.revisions.length < all.length) this.next = this.revisions.at(-1).revision;
    [this.oldest, this.#version, this.#readAt] = [oldest, version, Date.now()];
  }

  async #readOlder() {
    const { revisions, next = 0 } = await this.#readPage(this.next);
    [this.revisions, this.next] = [[...this.revisions, ...revisions], next];
  }

  #readPage(before) {
    return read(mapPath(this.#model.name, "revisions"), { before, limit: pageRows });
  }

  show(refresh) {
    const rows = this.revisions.slice(0, this.#rows).map((entry) => ({ ...this.#details.get(entry.revision), ...entry }));
    const older = () => {
      this.#rows += pageRows;
      this.#pace.hurry();
      refresh();
    };
    render(byId("changes-title"), this.#model.past ? "Changes up to then" : "Changes");
    render(byId("feed"),
      rows.length > 0 ? changeList(rows, { oldest: this.oldest }) : this.#placeholder(),
      (this.revisions.length > rows.length || this.next > 0) && h("button", { id: "older", onclick: older }, "Show older"));
  }

  #placeholder() {
    const { problem } = this.#pace;
    if (problem) return empty("History could not be read", problem.message);
    if (this.oldest === null) return empty("Loading…");
    return this.oldest > 0 ? empty("History has no change of this map") : empty("Nothing has changed yet", "Each change shows here, with who made it and why.");
  }
}
