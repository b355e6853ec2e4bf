// Partitions and servers, wherever they are named.

import { colorOf } from "./colors.js";
import { badge, h } from "./dom.js";
import { shortName } from "./names.js";
import { href } from "./route.js";

export const swatch = (server) => h("span", { class: "swatch", "--color": colorOf(server).css });

const nobody = () => h("span", { class: "quiet" }, "nobody");

export const serverName = (server) => (server ? h("span", { class: "name", title: server }, swatch(server), shortName(server)) : nobody());

export const serverLink = (server) => (server ? h("a", { class: "name", href: href({ server }), title: server }, swatch(server), shortName(server)) : nobody());

export const partitionLink = (partition) => h("a", { class: "name", href: href({ partition }) }, partition);

// markedLink also says what is wrong with the server. Where none is registered, that is no news.
export function markedLink(model, name) {
  const mark = model.isDown(name) ? badge("down", "bad") : model.hasRegistered && model.server(name)?.registered === false && badge("not registered", "warn");
  return [serverLink(name), mark && [" ", mark]];
}
