// The steps of a guided split. Each does something real, and makes its lesson from
// what the nodes were seen to do. guide.js takes the visitor through them.

import { count } from "../ui/format.js";
import { lead, power, read, split, write } from "./actions.js";
import { holders, isSplit, leader, majority, names, nodes, rewirings, roleOf, stopped } from "./cluster.js";

export const opening = "Cut the leader off from the majority, and see why the cluster still gives only one answer.";

const triesToLead = 3;

const few = () => nodes.slice(0, nodes.length - majority());
const many = () => nodes.slice(nodes.length - majority());
const first = () => nodes[0];
const has = (node, { revision }) => node.record?.revision >= revision;

// A premise is what the story relies on for a while. Unless it holds, it returns an obstacle,
// which its remedy takes away, or a spoiler, after which the story would no longer be true.

function allRun() {
  const down = stopped();
  return down.length > 0 && {
    obstacle: `${names(down)} ${down.length === 1 ? "is" : "are"} stopped, and the steps need every node.`,
    remedy: { title: `Start ${names(down)}`, run: startAll },
  };
}

const whole = () =>
  allRun() || (isSplit() && { obstacle: "The network is split, and this step needs it whole.", remedy: { title: "Heal the network", run: () => split([]) } });

const stillSplit = (ours) => rewirings > ours && { spoiler: "The network was healed before the majority had a write of its own." };

const noneStops = () => stopped().length > 0 && { spoiler: `${names(stopped())} stopped in the middle of the split, which has changed what it shows.` };

async function startAll() {
  for (const { name } of stopped()) await power(name, true);
}

async function haveALead({ until }) {
  for (let tries = 0; ; tries++) {
    await until("the nodes to reach each other, and have a leader", () => leader() && nodes.every((node) => node.reaches.length === nodes.length));
    if (leader() === first()) return;
    if (tries === triesToLead) throw new Error(`A could not take the lead from ${leader().name}`);
    await lead("A");
  }
}

async function confirmedWrite(name) {
  const { owner, answer } = await write(name);
  if (!answer) throw new Error(`${name} could not confirm p7 → ${owner}`);
  return answer;
}

// A step is given look, until and relyOn, and what earlier steps have learnt. One that fails may be
// taken again, unless it is fragile. One that the visitor has done by hand goes on by itself.
export const steps = () => [
  {
    title: "Make A the leader, and write to it",
    async run(guide) {
      await guide.look();
      if (nodes.some((node) => node.apart)) await split([]);
      await startAll();
      await guide.look();
      guide.relyOn(whole);
      await haveALead(guide);
      const { term } = first().status;
      const record = await confirmedWrite("A");
      await guide.until(`every node to have p7 → ${record.owner}`, () => nodes.every((node) => has(node, record)));
      if (leader() !== first() || first().status.term !== term) throw new Error("the lead changed hands meanwhile");
      return `A leads in term ${term}. It confirmed p7 → ${record.owner} once ${majority()} of the ${nodes.length} nodes had that in their logs: only then is a write committed.`;
    },
  },
  {
    title: `Cut ${names(few())} off, and write to A`,
    fragile: true,
    async run(guide, learnt) {
      await haveALead(guide);
      const ours = rewirings + 1;
      guide.relyOn(() => stillSplit(ours) || noneStops());
      const lost = await write("A", few().map((node) => node.name));
      await guide.until("the other side to elect a leader", () => roleOf(first()) !== "leader" && many().includes(leader()) && lost.end !== "open");
      const logged = holders(lost.owner);
      if (lost.end === "committed" || !logged.includes(first())) throw new Error("A was no longer the leader when the write reached it");
      guide.relyOn(() => stillSplit(ours) || allRun());
      learnt.lost = lost.owner;
      return `A logged p7 → ${lost.owner}, but it reached ${count(logged.length, "node")} of the ${majority()} it needs, so it never committed. ` +
        `A stepped down, and the other side elected ${leader().name} in term ${leader().status.term}.`;
    },
  },
  {
    title: "Write to the majority",
    async run(guide, learnt) {
      await guide.until("the majority to have a leader", leader);
      learnt.kept = await confirmedWrite(leader().name);
      await guide.until(`the majority to have p7 → ${learnt.kept.owner}`, () => many().every((node) => has(node, learnt.kept)));
      guide.relyOn(allRun);
      return `${names(many())} committed p7 → ${learnt.kept.owner} by themselves. A cannot know that its own copy is out of date, so it refuses reads too: try one.`;
    },
  },
  {
    title: "Heal the network",
    doneByHand: () => !isSplit(),
    async run(guide, { lost, kept }) {
      if (isSplit()) await split([]);
      await guide.look();
      guide.relyOn(whole);
      await guide.until("A to catch up", () => leader() && first().status?.leader === leader().name && has(first(), kept) && !holders(lost).includes(first()));
      const now = leader() === first() ? "caught up before it could lead again" : `now follows ${leader().name}`;
      return `A met a higher term, and ${now}. The majority's log has replaced its own, so p7 → ${lost} is gone. Nobody was told that it had succeeded.`;
    },
  },
  {
    title: "Read from A",
    async run(guide) {
      await guide.until("A to know the leader", () => leader() && first().status?.leader === leader().name);
      const { answer } = await read("A");
      if (!answer) throw new Error("A found no majority in time");
      guide.relyOn(null);
      return `A answers ${answer.owner ?? "nobody"}, as every node would. Two majorities always share a node, so there was never a second answer.`;
    },
  },
];
