// The map's health, as the cluster judges it.

import { mapPath, read } from "./api.js";
import { byId, h, render } from "./dom.js";
import { duration, number } from "./format.js";
import { Reading } from "./reading.js";
import { href, route } from "./route.js";
import { asOpening, capitalised, plain } from "./words.js";

// The figures, each by the filter of its list.
export const troubles = new Map([
  ["unowned", "Unowned"],
  ["dead_owner", "On a dead owner"],
  ["short_of_copies", "Short of copies"],
  ["rules_broken", "Breaking a rule"],
  ["dead_servers", "Dead servers"],
  ["handoffs", "In handoff"],
]);

const tones = { critical: "bad", warning: "warn" };

export const healthOf = (model) => new Reading(model, () => read(mapPath(model.name, "health")));

// showHealth takes whether the page may be old.
export function showHealth(model, { answer: health, problem }, stale) {
  const findings = health?.findings ?? [];
  const current = health && !problem && !stale;
  byId("health").classList.toggle("doubtful", !current);
  render(byId("health"),
    h("div", {},
      h("h2", { class: `headline ${current ? tones[findings[0]?.severity] ?? "good" : ""}` }, headline(model.name, health, problem || stale)),
      (problem || stale) && h("p", { class: "quiet" }, problem && `${problem.message} `, health && "This is what was last known.")),
    h("ul", { class: "figures" }, Array.from(troubles, ([trouble, title]) =>
      h("li", {}, figure(trouble, title, health?.[trouble], findings.find(({ code }) => code === trouble))))),
    findings.length > 0 && h("ul", { class: "findings" }, findings.map(finding)));
}

function headline(map, health, doubtful) {
  if (doubtful) return `The health of ${map} is unknown`;
  if (!health) return `Checking ${map}…`;
  return health.healthy ? `${map} is healthy` : `${map} needs attention`;
}

const figure = (trouble, title, tally, found) =>
  h("a", { id: `figure-${trouble}`, class: `figure ${tones[found?.severity] ?? ""}`, href: href({ health: trouble }), "aria-current": route().health === trouble && "true" },
    h("strong", {}, tally ? number(tally.count) : "–"),
    h("span", {}, title),
    tally?.count > 0 && tally.oldest_age && h("small", {}, tally.stuck > 0 && `${number(tally.stuck)} stuck · `, `oldest ${duration(tally.oldest_age)}`));

const finding = ({ code, severity, message, remedy }) =>
  h("li", { class: `finding callout ${tones[severity] ?? "warn"}` },
    h("strong", {}, `${capitalised(severity)}:`), " ", asOpening(message), " ",
    h("span", { class: "quiet" }, withCommands(capitalised(plain(remedy)))),
    troubles.has(code) && [" ", h("a", { href: href({ health: code }) }, "List them")]);

const withCommands = (text) => text.split(/"(partmap [^"]*)"/).map((part, i) => (i % 2 ? command(part) : part));

// A line would otherwise break inside "--map".
const command = (text) => h("code", {}, text.split(" ").map((word, i) => [i > 0 && " ", h("span", { class: "unbroken" }, word)]));
