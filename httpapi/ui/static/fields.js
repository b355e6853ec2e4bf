// The inputs that dialogs share.

import { h } from "./dom.js";

export const field = (label, input) => h("label", { class: "field" }, label, input);

export const nameInput = (attributes) => h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

export const reasonInput = () => h("input", { id: "reason", maxlength: 1024, autocomplete: "off", placeholder: "Optional; kept in history" });

export const checkField = (input, label, explanation) =>
  h("label", { class: "check" }, input, h("span", {}, label, h("span", { class: "quiet small" }, explanation)));

// handoffInput leaves no choice in a map that moves only by handoff.
export const handoffInput = (map, suggested = false) =>
  h("input", { id: "handoff", type: "checkbox", checked: (map?.handoff_only || suggested) && "", disabled: map?.handoff_only && "" });

export const handoffField = (input) =>
  checkField(input, "Hand over gracefully",
    `The old owner serves until the new one is ready. ${input.disabled ? "This map moves partitions in no other way." : "Both must take part in handoffs."}`);
