// An answer of the cluster about a map, read again when the map changes, and as time passes.

import { Pace } from "./pace.js";

const longestPause = 2000; // a handoff ages without a word from the watch

export class Reading {
  answer = null;
  #model;
  #ask;
  #version = null; // of the model, when it was last asked
  #askedAt = 0;
  #pace = new Pace({ restPerWork: 3, longestRest: longestPause });

  constructor(model, ask) {
    [this.#model, this.#ask] = [model, ask];
  }

  get problem() {
    return this.#pace.problem;
  }

  // outdate is for a question that has changed.
  outdate() {
    this.#version = null;
    this.#pace.hurry();
  }

  // update resolves to whether it read anything.
  async update() {
    const { version } = this.#model;
    if (document.hidden || (version === this.#version && Date.now() - this.#askedAt < longestPause)) return false;
    return this.#pace.run(async () => {
      [this.#version, this.#askedAt] = [version, Date.now()];
      this.answer = await this.#ask();
    });
  }
}
