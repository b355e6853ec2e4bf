// The newest changes of the map: from history at first, and then from the watch.

import { byId, empty, render } from "./dom.js";
import { sentence } from "./format.js";
import { changeList, readHistory, summarise } from "./history.js";

const maxRows = 12;

export class Feed {
  #rows = [];
  #problem = null;

  add(event) {
    this.#merge([summarise(event)]);
  }

  async reload(map) {
    [this.#rows, this.#problem] = [[], null];
    try {
      const { revisions } = await readHistory(map, { limit: 500 });
      // What the watch has brought meanwhile says more, so it comes last and wins.
      const watched = this.#rows;
      this.#rows = revisions;
      this.#merge(watched);
    } catch (problem) {
      this.#problem = problem;
    }
  }

  #merge(rows) {
    const byRevision = new Map([...this.#rows, ...rows].map((row) => [row.revision, row]));
    this.#rows = [...byRevision.values()].sort((a, b) => b.revision - a.revision).slice(0, maxRows);
  }

  show() {
    const none = this.#problem ? empty("History could not be read", sentence(this.#problem.message)) : empty("Nothing has changed yet", "Each change shows here, with who made it and why.");
    render(byId("feed"), this.#rows.length > 0 ? changeList(this.#rows) : none);
  }
}
