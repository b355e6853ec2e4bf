// The confirmation that comes before every change.

import { callout, h, render, wrappable } from "./dom.js";
import { checkField } from "./fields.js";
import { sentence } from "./format.js";
import { toast } from "./toast.js";
import { Writer } from "./writer.js";

const inDoubt = "It may or may not have been applied.";

// Unchanged ends a submit that changed nothing, and says why.
export class Unchanged extends Error {}

// Outdated says that what a dialog showed no longer holds, and that it now shows what does.
export class Outdated extends Unchanged {}

// closeDialogsBut closes those about any other map. With null it closes them all.
export function closeDialogsBut(map) {
  for (const dialog of document.querySelectorAll("dialog[data-map]")) {
    if (dialog.dataset.map !== map) dialog.close();
  }
}

export class Dialog {
  #writer = new Writer();
  #alert = h("div", { class: "body", role: "alert", tabindex: -1 });
  #agree = h("input", { id: "agree", type: "checkbox", onchange: () => this.#showButton() });
  #agreement = h("span", {});
  #agreeField = checkField(this.#agree, this.#agreement);
  #cancel = h("button", { type: "button", onclick: () => this.#dialog.close() });
  #button;
  #dialog;
  #about;
  #offered = true;

  // Submit gets a Writer, and returns what to announce, or nothing if the dialog is to stay.
  constructor(model, { title, body, action, dismissal = "Cancel", submit }) {
    this.#cancel.textContent = dismissal;
    this.#about = `${title}, in ${model.name}:`;
    this.#button = h("button", { class: "primary", id: "confirm" }, action);
    const onsubmit = (event) => {
      event.preventDefault();
      if (!this.#busy && !this.#button.hidden) this.#run(submit);
    };
    // The heading takes the focus, so that a second Enter on what opened the dialog confirms nothing.
    const heading = h("h2", { id: "dialog-title", tabindex: -1 }, wrappable(title));
    this.#dialog = h("dialog", { "aria-labelledby": "dialog-title dialog-map", "data-map": model.name, onclose: () => this.#closed() },
      h("form", { onsubmit, onclick: (event) => this.#allows(event) },
        h("header", {}, h("p", { id: "dialog-map", class: "quiet small" }, "Map ", h("strong", {}, model.name)), heading),
        h("div", { class: "body" }, body), this.#alert, this.#agreeField,
        h("footer", { class: "row" }, this.#cancel, this.#button)));
    this.relent();
    document.body.append(this.#dialog);
    this.#dialog.showModal();
  }

  get open() {
    return this.#dialog.open;
  }

  // offer says whether what is on show can be confirmed. An earlier tick does not count for it.
  offer(possible) {
    [this.#offered, this.#agree.checked] = [possible, false];
    this.#showButton();
  }

  // insist takes the button away until a box is ticked, which no stray click or key does.
  insist(agreement, ...warnings) {
    render(this.#agreement, agreement);
    render(this.#alert, warnings);
    this.offer(this.#offered);
  }

  relent() {
    this.insist("");
  }

  fail(problem) {
    if (problem instanceof Outdated) this.insist("I have read the new preview");
    const callouts = explain(problem, this.#writer);
    if (this.open) render(this.#alert, callouts);
    else toast(`${this.#about} ${this.#writer.inDoubt ? inDoubt : callouts.map((one) => one.textContent).join(" ")}`);
    this.#alert.scrollIntoView({ block: "nearest" });
  }

  get #busy() {
    return this.#button.ariaDisabled === "true"; // a disabled button would lose the focus
  }

  async #run(submit) {
    this.#setBusy(true);
    this.#cancel.textContent = "Close"; // what was sent cannot be taken back
    try {
      const done = await submit(this.#writer);
      if (done) {
        toast(`${this.open ? "" : `${this.#about} `}${done}${this.#writer.recovered ? " An earlier attempt did that, so history has its reason." : ""}`);
        this.#dialog.close();
      }
    } catch (problem) {
      this.fail(problem);
    }
    this.#setBusy(false);
  }

  // Until a write's outcome is known, only its reason may change.
  #setBusy(busy) {
    this.#button.ariaDisabled = String(busy);
    for (const input of this.#dialog.querySelectorAll("input:not(#reason)")) input.readOnly = busy || this.#writer.inDoubt;
  }

  // The second half of a double click was aimed at whatever was there before.
  #allows({ target, detail }) {
    return !(target.type === "checkbox" && target.readOnly) && !(detail > 1 && target.closest("footer, label:has(#agree)"));
  }

  #showButton() {
    const insists = this.#agreement.textContent !== "";
    const hidden = !this.#offered || (insists && !this.#agree.checked);
    if (hidden && document.activeElement === this.#button) this.#alert.focus();
    [this.#button.hidden, this.#agreeField.hidden] = [hidden, !this.#offered || !insists];
  }

  #closed() {
    this.#dialog.remove();
    if (this.#writer.inDoubt) toast(`${this.#about} ${inDoubt} If it was, it shows under Changes.`);
  }
}

function explain(problem, writer) {
  if (writer.inDoubt) {
    // The rest of a node's message is about this attempt alone.
    const cause = problem.code === "unreachable" ? "No answer came back." : sentence(problem.message.split(/: |\. |, and did nothing/)[0]);
    return [callout("warn", inDoubt, `${cause} Confirm again to find out: it applies once at most.`)];
  }
  const refusal = problem instanceof Unchanged ? ["warn", writer.forgotten ? "Nothing was done this time." : "Nothing was done."] : ["bad", "That did not work."];
  return [
    callout(...refusal, wrappable(problem.message)),
    writer.forgotten && callout("warn", "An earlier attempt may have been applied.", "If it was, it shows under Changes."),
  ].filter(Boolean);
}
