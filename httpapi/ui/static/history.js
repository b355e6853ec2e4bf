// Reading past changes, and showing any change with who made it and why.

import { mapPath, open } from "./api.js";
import { deedOf, summaryOf } from "./deeds.js";
import { h } from "./dom.js";
import { number, when } from "./format.js";
import { partitionLink, serverLink } from "./links.js";
import { href } from "./route.js";

const maxNamed = 3; // of one revision's changes
const maxText = 1 << 20;

// summarise keeps of a revision only what a row shows.
export function summarise({ revision, time, actor, reason, changes }) {
  const all = withoutParents(changes ?? []);
  return { revision, time, actor, reason, named: all.slice(0, maxNamed), others: all.length - maxNamed };
}

// withoutParents tells a split or a merge by its new ranges alone, since its deletions lose nothing.
function withoutParents(changes) {
  const deleted = new Set(changes.filter(({ record }) => !record).map(({ partition }) => partition));
  if (deleted.size === 0) return changes;
  const children = changes.filter(({ record }) => record?.parents?.some((parent) => deleted.has(parent)) && record.start !== undefined);
  return children.length > 0 ? children.map((change) => ({ ...change, succeeds: true })) : changes;
}

// readHistory returns revisions, newest first, and where the next page starts. A change has the record before it, if the page does.
export async function readHistory(map, query) {
  const { entries, next, cut } = await readPage(await open("GET", mapPath(map, "history"), { query: { ...query, consistency: "stale" } }));
  const latest = new Map();
  for (const entry of entries.toReversed()) {
    entry.before = latest.get(entry.partition);
    latest.set(entry.partition, entry.record);
  }
  const revisions = Array.from(Map.groupBy(entries, (entry) => entry.revision).values(), (changes) => summarise({ ...changes[0], changes }));
  if (cut) revisions.at(-1).cut = true;
  return { revisions, next };
}

// A page holds whole revisions, and one may have a million entries, so this stops early.
async function readPage(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  while (text.length < maxText) {
    const { value, done } = await reader.read();
    if (done) return JSON.parse(text);
    text += value;
  }
  await reader.cancel();
  // Only an entry starts like this: inside a string, the quotes would be escaped.
  return { ...JSON.parse(`${text.slice(0, text.lastIndexOf(',{"revision":'))}]}`), cut: true };
}

// changeList leaves out the partition's name if all rows are about one. Rows after the oldest revision link to their past.
export const changeList = (revisions, { oldest = Infinity, ...about }) =>
  h("ol", { class: "changes" }, revisions.map((row) => {
    const { revision, time, actor, reason } = row;
    return h("li", { "data-key": revision },
      h("p", { class: "what" }, what(row, revision > oldest, about)),
      h("time", { datetime: time }, when(time)),
      h("p", { class: "why" }, Boolean(reason) && [h("bdi", {}, reason), " · "], actor ? `by ${actor} · ` : "", `revision ${revision}`,
        revision > oldest && [" · ", h("a", { href: href({ revision }), "aria-label": `Diff of revision ${revision}` }, "Diff")],
        revision > oldest && [" · ", h("a", { href: href({ at: revision - 1 }), "aria-label": `The map before revision ${revision}` }, "Map before")]));
  }));

// what leaves out of the cluster's summary what one named partition says better.
function what(row, hasDiff, { ofOne = false, ofRange = false }) {
  const { revision, summary, changed, named = [], others, cut } = row;
  const deeds = named.map((change) => deedOf(change, ofRange));
  const rest = cut ? "and many more" : others > 0 && `and ${number(others)} more`;
  // A summary ends with what became of the partitions.
  const phrases = summary ? summaryOf(row).split("; ").slice(0, changed === 1 && deeds[0] ? -1 : undefined) : [];
  return [
    phrases.length > 0 && h("bdi", { class: "summary" }, phrases.join("; ")),
    named.map(({ partition, record }, i) => h("span", { "data-key": partition },
      !ofOne && [partitionLink(partition), " "], deeds[i] ?? [h("span", { class: "quiet" }, "still on "), serverLink(record.owner)])),
    rest && h(hasDiff ? "a" : "span", { class: "more", href: hasDiff && href({ revision }) }, rest),
  ];
}
