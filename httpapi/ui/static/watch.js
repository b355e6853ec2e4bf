// Keeps a model current, through whatever happens to the node.

import { Problem, mapPath, open, read } from "./api.js";
import { events } from "./events.js";

const silenceLimit = 10_000;
const retryPause = 700;
const majorityWait = "2s";

export const hidesMap = (problem) => ["map_not_found", "forbidden", "invalid_request", "history_trimmed"].includes(problem?.code);

export class Watch {
  problem = null; // why the stream last ended, until a majority confirms another
  confirmedAt = null;
  #model;
  #cursor = null;
  #attempt = null;
  #stopped = false;

  // The listener hears of replaced(), of changing(event) before the model has it, and of refreshed(), which is anything at all.
  constructor(model, listener) {
    this.#model = model;
    this.#run(listener);
  }

  stop() {
    this.#stopped = true;
    this.#attempt?.abort();
  }

  async #run(listener) {
    while (!this.#stopped) {
      // A browser allows few connections to one host, so a hidden tab gives up its own.
      if (!document.hidden) {
        try {
          await this.#stream(listener);
        } catch (problem) {
          if (this.#stopped) return;
          if (!(problem instanceof Problem)) reportError(problem);
          this.problem = problem;
          if (hidesMap(problem)) this.#forgetMap();
          if (problem.code === "no_quorum" && !this.#model.map) await this.#loadOwnCopy(listener);
          if (!this.#stopped) listener.refreshed();
        }
      }
      await new Promise((resolve) => setTimeout(resolve, retryPause));
    }
  }

  async #stream(listener) {
    const attempt = (this.#attempt = new AbortController());
    let silence;
    const heard = () => {
      clearTimeout(silence);
      silence = setTimeout(() => attempt.abort(), silenceLimit);
    };
    try {
      heard();
      const response = await open("GET", mapPath(this.#model.name, "watch"), { query: { since: this.#cursor, timeout: majorityWait }, signal: attempt.signal });
      for await (const { event, id, data } of events(response, heard)) {
        if (this.#stopped) return;
        this.#take(event, data, listener);
        this.#cursor = id ?? this.#cursor;
        listener.refreshed();
        if (document.hidden && id) return attempt.abort();
      }
      throw new Problem({ code: "unreachable", detail: "The connection was lost" });
    } finally {
      clearTimeout(silence);
    }
  }

  #take(event, data, listener) {
    switch (event) {
      case "snapshot":
        this.#model.addPage(data);
        if (data.last) listener.replaced();
        break;
      case "change":
        listener.changing(data);
        this.#model.apply(data);
        break;
      case "progress":
        this.#model.revision = data.revision;
        this.confirmedAt = Date.now();
        this.problem = null;
        break;
      case "end":
        throw new Problem(data);
    }
  }

  #forgetMap() {
    this.#model.clear();
    [this.#cursor, this.confirmedAt] = [null, null];
  }

  // A node without a majority starts no watch, but can still show what it last knew.
  async #loadOwnCopy(listener) {
    const { name } = this.#model;
    try {
      const [map, { servers }, { revision, partitions }] = await Promise.all(
        [mapPath(name), mapPath(name, "servers"), mapPath(name, "partitions")].map((path) => read(path)));
      this.#model.addPage({ page: 1, last: true, revision, map, servers, partitions });
      if (!this.#stopped) listener.replaced();
    } catch (problem) {
      this.problem = problem;
    }
  }
}
