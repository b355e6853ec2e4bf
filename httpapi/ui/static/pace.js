// Keeps a reader to one request at a time, with a rest between them.

const retryPause = 1000;

export class Pace {
  problem = null; // why the last reading failed
  #pause;
  #restPerWork;
  #longestRest;
  #due = 0;

  // It rests for the pause, or for so many times as long as the reading took, so that a busy node is asked less often.
  // The rest has a bound, since a reading may also have waited for someone to find a token.
  constructor({ pause = 0, restPerWork = 0, longestRest = 30_000 } = {}) {
    [this.#pause, this.#restPerWork, this.#longestRest] = [pause, restPerWork, longestRest];
  }

  // hurry ends a rest, for a reading that someone waits for.
  hurry() {
    if (this.#due < Infinity) this.#due = 0;
  }

  // run resolves to whether it was time to read.
  async run(reading) {
    const began = Date.now();
    if (began < this.#due) return false;
    this.#due = Infinity;
    this.problem = await reading().then(() => null, (problem) => problem);
    const rest = Math.min(this.#longestRest, this.#restPerWork * (Date.now() - began));
    this.#due = Date.now() + (this.problem ? retryPause : Math.max(this.#pause, rest));
    return true;
  }
}
