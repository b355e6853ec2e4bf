// The routers that report, and which of them lack a change of the map.

import { mapPath, request } from "./api.js";
import { badge, byId, h, render } from "./dom.js";
import { count, number, when } from "./format.js";
import { Pace } from "./pace.js";
import { Pager } from "./pager.js";
import { hasPast } from "./past.js";

const pageRows = 10;

export class Routers {
  #model;
  #routers = [];
  #pager = new Pager("routers", pageRows);
  #pace = new Pace({ pause: 1000, restPerWork: 10 });

  constructor(model) {
    this.#model = model;
  }

  // update resolves to whether it read anything. A report makes no revision, so no watch tells of it.
  async update(cluster) {
    const { name, map } = this.#model;
    if (!map || !hasPast(cluster) || document.hidden) return false;
    return this.#pace.run(async () => {
      this.#routers = (await request("GET", mapPath(name, "routers"))).routers;
    });
  }

  show(inThePast, refresh) {
    const card = byId("routers");
    card.hidden = inThePast || !this.#model.map || this.#routers.length === 0;
    if (card.hidden) return;
    const { problem } = this.#pace;
    const behind = this.#routers.filter(({ current }) => !current).sort((a, b) => a.revision - b.revision);
    const state = problem ? badge("unknown") : behind.length > 0 ? badge(`${number(behind.length)} behind`, "warn") : badge("up to date", "good");
    render(card,
      h("header", {},
        h("div", { class: "row" }, h("h2", {}, "Routers"), state),
        h("p", { class: "quiet small" }, `${count(this.#routers.length, "router")} reporting`)),
      problem ? h("p", { class: "quiet" }, problem.message)
        : behind.length > 0 && this.#pager.view(behind, (page) => h("ul", { class: "changes" }, page.map(row)), refresh));
  }
}

const row = ({ router, revision, last_heard }) =>
  h("li", {},
    h("strong", {}, router),
    h("time", { datetime: last_heard }, `heard ${when(last_heard)}`),
    h("p", { class: "why" }, revision > 0 ? `routes by revision ${revision}` : "has yet to read the map"));
