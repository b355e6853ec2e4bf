// The cluster's messages are "the cause; a remedy", and some remedies are for programs.
// This keeps the cause, and says what a person at this page can do.

import { sentence } from "./format.js";
import { withShortNames } from "./names.js";

const elsewhere = "Try again shortly, or open the dashboard of another node";

const remedies = {
  map_not_found: "Choose another at the top of the page",
  not_found: "",
  unknown_partition: "",
  condition_failed: "",
  history_trimmed: "",
  outcome_unknown: "",
  rule_broken: "Choose another server, or change the rule",
  no_quorum: elsewhere,
  shutting_down: elsewhere,
  overloaded: elsewhere,
};

// Fields of a request, as the page's controls call them.
const controls = [
  [/start a handoff, or add force.*/, "tick “Hand over gracefully”"],
  [/by accept_loss/, "by ticking “Accept the loss of data” in a plan"],
];

// Any other first word may be a name, which keeps its case.
const commonWord = /^(a|the|there|this|that|no|nothing|too|map|token|revision|history|failover)\b(?=[ '])/;

export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

// plain is for a warning or a finding.
export function plain(message) {
  const text = withShortNames(controls.reduce((text, [field, control]) => text.replace(field, control), message));
  return text.endsWith("…") ? text : sentence(text);
}

export const asOpening = (message) => plain(message).replace(commonWord, capitalised);

// inPlainWords is for a refusal.
export function inPlainWords(code, detail) {
  const remedy = code === "forbidden" && /\btoken\b(?!s)/.test(detail) ? "Choose “Forget token” to give another" : remedies[code];
  return remedy === undefined ? asOpening(detail) : [detail.split("; ")[0], remedy].filter(Boolean).map(asOpening).join(" ");
}
