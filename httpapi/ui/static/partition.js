// One partition in the details: its record and its history.

import { mapPath, read } from "./api.js";
import { confirmCancel } from "./cancel.js";
import { chips } from "./chips.js";
import { parentLinks } from "./deeds.js";
import { callout, facts, h } from "./dom.js";
import { number } from "./format.js";
import { changeList, readHistory } from "./history.js";
import { hasRanges, keyView, quoted } from "./keys.js";
import { markedLink } from "./links.js";
import { confirmMove } from "./move.js";

const historyPage = 20;
const retryPause = 1000;

// Inspection is one partition's record and history, read again whenever it changes. Unless at is null, they are as of that revision.
export class Inspection {
  record = undefined; // null if there is none
  history = { revisions: [] };
  problem = null;
  #limit = historyPage;
  #reading = false;
  #due = 0; // when to read next

  constructor(map, partition, at) {
    Object.assign(this, { map, partition, at });
  }

  outdate() {
    this.#due = 0;
  }

  extend() {
    this.#limit += 5 * historyPage;
    this.outdate();
  }

  // update resolves to whether it read anything.
  async update() {
    if (this.#reading || Date.now() < this.#due) return false;
    [this.#reading, this.#due] = [true, Infinity];
    const { map, partition, at } = this;
    try {
      [this.record, this.history] = await Promise.all([
        read(mapPath(map, "partitions", partition), { at }).catch((problem) => (problem.code === "not_found" ? null : Promise.reject(problem))),
        readHistory(map, { partition, before: at === null ? null : at + 1, limit: this.#limit }),
      ]);
      this.problem = null;
    } catch (problem) {
      [this.problem, this.#due] = [problem, Date.now() + retryPause];
    }
    this.#reading = false;
    return true;
  }
}

export function partitionView(model, inspection, refresh) {
  const { record, history, problem } = inspection;
  const older = () => {
    inspection.extend();
    refresh();
  };
  const ofRange = hasRanges(model.map);
  // A range that was split or merged lives on in history alone.
  const last = record ?? history.revisions.flatMap(({ named }) => named).find((change) => change.record)?.record;
  return [
    problem && callout("bad", "It could not be read.", problem.message),
    record === null && (ofRange && last ? formerRangeView(model, last, refresh) : h("p", { class: "quiet" }, model.past ? "This map had no such partition then." : "This map has no such partition.")),
    record && recordView(model, record),
    history.revisions.length > 0 && [h("h3", {}, "History"), changeList(history.revisions, { ofOne: true, ofRange })],
    history.next > 0 && h("button", { id: "older-history", onclick: older }, "Show older"),
    last?.parents && h("p", { id: "parents" }, h("span", { class: "quiet" }, "Before that, its keys were in "), parentLinks(last.parents)),
  ];
}

function spanFacts(map, { start, end }) {
  if (start === undefined) return [];
  const unit = map?.hash === "ranges" ? "key" : "hash";
  return [
    [`From ${unit}`, start ? keyView(quoted(start)) : "the start"],
    end ? [`Before ${unit}`, keyView(quoted(end))] : ["Up to", "the end"],
  ];
}

function formerRangeView(model, last, refresh) {
  return [facts(spanFacts(model.map, last)), h("h3", {}, "Its keys are now in"), chips(model.overlapping(last), refresh)];
}

function recordView(model, record) {
  const { owner, epoch, revision, standbys, in_sync = [], meta, handoff } = record;
  const standby = (server) => h("p", { "data-key": server }, markedLink(model, server), " ", h("span", { class: "quiet unbroken" }, in_sync.includes(server) ? "in sync" : "not in sync"));
  return [
    facts([
      ...spanFacts(model.map, record),
      ["Owner", markedLink(model, owner)],
      handoff && ["Handoff", ["to ", markedLink(model, handoff.to), `, ${handoff.phase}`]],
      standbys && ["Standbys", standbys.map(standby)],
      ...rulesOf(record),
      ["Epoch", epoch],
      ["Revision", revision],
    ]),
    !model.past && h("p", { id: "actions", class: "row" },
      h("button", { id: "move", onclick: () => confirmMove(model, record) }, "Move…"),
      handoff && h("button", { id: "cancel-handoff", onclick: () => confirmCancel(model, record.partition) }, "Cancel the handoff…")),
    meta && [h("h3", {}, "Meta"), facts(Object.entries(meta).map((pair) => pair.map((text) => h("bdi", {}, text))))],
  ];
}

export const rulesOf = ({ size, zones, apart, pool, pin }) =>
  [["Size", size === undefined ? null : number(size)], ["Zones", zones?.join(", ")], ["Group", apart], ["Pool", pool], ["Pin", pin]].filter(([, value]) => value);
