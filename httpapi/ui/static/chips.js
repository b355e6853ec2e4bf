// Partitions that the page picks from its own copy of the map, as links.

import { h } from "./dom.js";
import { Pager } from "./pager.js";
import { href, route } from "./route.js";

const pager = new Pager("chips", 48);

export const chips = (cells, refresh) =>
  pager.about(href({ ...route(), at: null, color: null })).view(cells, (page) =>
    h("ul", { class: "chips" }, page.map(({ name }) => h("li", { "data-key": name }, h("a", { href: href({ partition: name }) }, name)))), refresh);
