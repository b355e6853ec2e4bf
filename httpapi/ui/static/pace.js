// Keeps a reader to one request at a time, with a rest between them.

const retryPause = 1000;

export class Pace {
  problem = null; // why the last reading failed
  #pause;
  #restPerWork;
  #due = 0;

  // It rests for the pause, or for so many times as long as the reading took, so that a busy node is asked less often.
  constructor({ pause = 0, restPerWork = 0 } = {}) {
    [this.#pause, this.#restPerWork] = [pause, restPerWork];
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
    this.#due = Date.now() + (this.problem ? retryPause : Math.max(this.#pause, this.#restPerWork * (Date.now() - began)));
    return true;
  }
}
