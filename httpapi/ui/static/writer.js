// The writes of one dialog. All attempts that follow an unanswered one share its
// idempotency key, so one of them applies at most, and the cluster can say which.

import { request } from "./api.js";
import { token } from "./token.js";

const keyLife = 120_000; // the least for which the cluster keeps a key
const unanswered = ["unreachable", "outcome_unknown", "internal"];
// These come before the key is looked at, so they say nothing of an earlier attempt.
const turnedAway = ["no_quorum", "shutting_down", "overloaded", "no_space", "forbidden", "invalid_request", "too_large"];

export class Writer {
  recovered = false; // the last answer was that of an earlier, different attempt
  forgotten = false; // an attempt went unanswered, and the cluster may no longer know its key
  #attempts = []; // that are unanswered
  #key = null;

  get inDoubt() {
    return this.#attempts.length > 0;
  }

  async send(method, path, options) {
    if (!this.inDoubt) this.#key = { text: crypto.getRandomValues(new Uint32Array(4)).join("-"), token: token(), made: Date.now() };
    const attempt = { method, path, ...options };
    try {
      const answer = await this.#answerToOneOf([attempt, ...this.#attempts]);
      this.#attempts = [];
      return answer;
    } catch (problem) {
      if (unanswered.includes(problem.code)) {
        this.#attempts.push(attempt);
      } else if (!turnedAway.includes(problem.code)) {
        this.forgotten ||= this.inDoubt && (token() !== this.#key.token || Date.now() - this.#key.made > keyLife);
        this.#attempts = [];
      }
      throw problem;
    }
  }

  // A mismatch means that another attempt has used the key, so repeating that one only fetches its answer.
  async #answerToOneOf(attempts) {
    for (const [i, { method, path, headers, ...options }] of attempts.entries()) {
      try {
        this.recovered = i > 0;
        return await request(method, path, { ...options, headers: { ...headers, "Idempotency-Key": this.#key.text } });
      } catch (problem) {
        if (problem.code !== "idempotency_mismatch" || i === attempts.length - 1) throw problem;
      }
    }
  }
}
