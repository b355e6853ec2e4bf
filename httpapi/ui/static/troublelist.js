// The list behind one figure of the map's health.

import { mapPath, read } from "./api.js";
import { confirmCancel } from "./cancel.js";
import { badge, callout, empty, h } from "./dom.js";
import { count, duration } from "./format.js";
import { markedLink, partitionLink } from "./links.js";
import { Pager, firstPlace, placeButtons } from "./pager.js";
import { rulesOf } from "./partition.js";
import { Reading } from "./reading.js";

const pageRows = 20;
const pageHandoffs = 10; // whose rows are taller

export class TroubleList {
  #model;
  #place = firstPlace;
  #reading;
  #serverPager = new Pager("list", pageRows); // the cluster gives servers all at once

  constructor(model, trouble) {
    [this.#model, this.trouble] = [model, trouble];
    this.#reading = new Reading(model, () => this.#read());
  }

  update() {
    return this.#reading.update();
  }

  async #read() {
    const [place, { trouble }, { name }] = [this.#place, this, this.#model];
    if (trouble === "dead_servers") return { rows: (await read(mapPath(name, "servers"), { health: trouble })).servers };
    const [list, query] = trouble === "handoffs" ? ["handoffs", { limit: pageHandoffs }] : ["partitions", { health: trouble, limit: pageRows }];
    const { [list]: rows, next } = await read(mapPath(name, list), { ...query, after: place.after });
    if (rows.length > 0 || !place.previous) return { rows, next, place };
    this.#place = place.previous; // all that were on this page have cleared
    return this.#read();
  }

  // view takes how many there are in all.
  view(total, refresh) {
    const { answer: page, problem } = this.#reading;
    return [
      problem && callout("bad", "The list could not be read.", problem.message),
      !page ? !problem && empty("Loading…") : page.rows.length === 0 ? empty("None now") : this.#pageView(page, total, refresh),
    ];
  }

  #pageView(page, total, refresh) {
    const row = { dead_servers: serverRow, handoffs: handoffRow }[this.trouble] ?? partitionRow;
    const list = (rows) => h("ul", { class: "changes whole" }, rows.map((one) =>
      h("li", { "data-key": one.partition ?? one.server }, row(this.#model, one, this.trouble))));
    if (!page.place) return this.#serverPager.view(page.rows, list, refresh);
    return [list(page.rows), placeButtons("list", page, page.rows.length, total, (place) => {
      this.#place = place;
      this.#reading.outdate();
      refresh();
    })];
  }
}

const serverRow = (model, { server, partitions }) =>
  [h("p", {}, markedLink(model, server)), h("p", { class: "aside" }, count(partitions, "partition"))];

function partitionRow(model, record, trouble) {
  const { partition, owner, standbys = [], in_sync = [] } = record;
  const detail = {
    short_of_copies: `${count(standbys.length, "standby")}, ${in_sync.length} in sync`,
    rules_broken: rulesOf(record).map((rule) => rule.join(" ")).join(" · "),
  }[trouble];
  return [h("p", { class: "row apart" }, partitionLink(partition), h("span", {}, markedLink(model, owner))), Boolean(detail) && h("p", { class: "why" }, detail)];
}

const handoffRow = (model, { partition, owner, to, phase, age, timeout, stuck }) => [
  h("p", {}, partitionLink(partition), stuck && [" ", badge("stuck", "warn")]),
  h("button", { class: "plain", "aria-label": `Cancel the handoff of ${partition}`, onclick: () => confirmCancel(model, partition) }, "Cancel…"),
  h("p", { class: "why" }, markedLink(model, owner), " → ", markedLink(model, to)),
  h("p", { class: "why" }, `${phase} · ${duration(age)} old · timeout ${duration(timeout)}`),
];
