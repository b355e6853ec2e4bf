// Long lists, a page at a time.

import { h, render } from "./dom.js";
import { number } from "./format.js";

// Pager pages a list that the page holds. Its name starts the ids of its buttons.
export class Pager {
  #name;
  #size;
  #skipped = 0;
  #subject;

  constructor(name, size) {
    [this.#name, this.#size] = [name, size];
  }

  // about goes back to the first page if the list is now another.
  about(subject) {
    if (subject !== this.#subject) [this.#subject, this.#skipped] = [subject, 0];
    return this;
  }

  view(items, toView, redraw) {
    const size = this.#size;
    const skipped = (this.#skipped = Math.min(this.#skipped, size * Math.max(0, Math.ceil(items.length / size) - 1)));
    const page = items.slice(skipped, skipped + size);
    const turn = (direction) => () => {
      this.#skipped = skipped + direction * size;
      redraw();
    };
    return [toView(page), buttons(this.#name, skipped, page.length, items.length, skipped > 0 && turn(-1), skipped + size < items.length && turn(1))];
  }
}

// pagedList is for a dialog, whose lists do not change. It redraws itself.
export function pagedList(name, size, items, toView) {
  const [pager, list] = [new Pager(name, size), h("div", { "data-key": Math.random() })]; // so that no other list is patched into it
  const draw = () => render(list, pager.view(items, toView, draw));
  draw();
  return list;
}

// A place is where a page starts, in a list that the cluster pages.
export const firstPlace = { after: null, skipped: 0, previous: null };

export function placeButtons(name, { place, next }, shown, total, goTo) {
  const { skipped, previous } = place;
  return buttons(name, skipped, shown, total, previous && (() => goTo(previous)), next && (() => goTo({ after: next, skipped: skipped + shown, previous: place })));
}

function buttons(name, skipped, shown, total, back, forward) {
  const button = (id, text, onclick) => h("button", { id: `${name}-${id}`, type: "button", onclick: onclick || null, "aria-disabled": String(!onclick) }, text);
  return Boolean(back || forward) && h("p", { id: `${name}-pager`, class: "row pager" },
    button("previous", "Previous", back),
    h("span", { class: "quiet small" }, `${number(skipped + 1)} to ${number(skipped + shown)} of ${number(Math.max(total, skipped + shown))}`),
    button("next", "Next", forward));
}
