// What happened, in words.

import { byId, empty, h, render } from "../ui/dom.js";

const maxLines = 200;
const lines = h("ol", {});

render(byId("journal"), empty("Nothing yet", "Follow the steps, or try your own."));

export function note(tone, what, more = "") {
  const seconds = Math.floor(performance.now() / 1000);
  const clock = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
  lines.append(h("li", { class: tone }, h("time", {}, clock), h("p", {}, h("strong", {}, what), ` ${more}`)));
  if (lines.childElementCount > maxLines) lines.firstChild.remove();
  if (!lines.isConnected) byId("journal").replaceChildren(lines);
}
