// A guided split. Each step does something real, and ends only once the nodes
// are seen to have done what its lesson says.

import { byId, empty, h, render } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { lead, leader, majority, names, nodes, power, read, roleOf, split, uncommitted, write } from "./cluster.js";

const patience = 30_000;
const opening = "Cut the leader off from the majority, and see why the cluster still gives only one answer.";

const few = () => nodes.slice(0, nodes.length - majority());
const many = () => nodes.slice(nodes.length - majority());
const first = () => nodes[0];

let lost, kept; // the owners that the two sides were asked to write

const steps = () => [
  {
    title: "Make A the leader, and write to it",
    async run() {
      await reset();
      const { owner } = expect(await write("A"));
      await until(() => nodes.every((node) => node.record?.owner === owner));
      return `A leads in term ${first().status.term}. It confirmed p7 → ${owner} once ${majority()} of the ${nodes.length} nodes had that in their logs: only then is a write committed.`;
    },
  },
  {
    title: `Cut ${names(few())} off, and write to A`,
    async run() {
      await reset();
      lost = (await write("A", few().map((node) => node.name))).owner;
      await until(() => roleOf(first()) !== "leader" && leader());
      const fate = uncommitted(first()).some(({ owner }) => owner === lost)
        ? `A logged p7 → ${lost}, but it reached ${count(few().length, "node")} of the ${majority()} it needs, so it never committed.`
        : `A could not commit p7 → ${lost}.`;
      return `${fate} A stepped down, and the other side elected ${leader().name} in term ${leader().status.term}.`;
    },
  },
  {
    title: "Write to the majority",
    async run() {
      await until(leader);
      kept = expect(await write(leader().name)).owner;
      return `${names(many())} committed p7 → ${kept} by themselves. A cannot know that its own copy is out of date, so it refuses reads too: try one.`;
    },
  },
  {
    title: "Heal the network",
    async run() {
      await split([]);
      await until(() => leader() && first().status?.leader === leader().name && first().record?.owner === kept);
      return `A met a higher term, and now follows ${leader().name}. The leader's log has replaced its own, so p7 → ${lost} is gone. Nobody was told that it had succeeded.`;
    },
  },
  {
    title: "Read from A",
    async run() {
      const { owner } = expect(await read("A"));
      return `A answers ${owner}, as every node would. Two majorities always share a node, so there was never a second answer.`;
    },
  },
];

let at = 0;
let busy = false;
let lesson = opening;

// reset undoes whatever the visitor has done to the cluster, and has A lead.
async function reset() {
  if (nodes.some((node) => node.apart)) await split([]);
  for (const { name } of nodes.filter((node) => !node.running)) await power(name, true);
  await until(() => leader() && nodes.every((node) => !node.apart && node.reaches.length === nodes.length));
  if (leader() !== first()) await lead("A");
  await until(() => leader() === first());
}

function expect({ answer }) {
  if (!answer) throw new Error("the node could not confirm it");
  return answer;
}

async function until(condition) {
  const deadline = Date.now() + patience;
  while (!condition()) {
    if (Date.now() > deadline) throw new Error("the cluster did not get there");
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
}

async function advance() {
  if (busy) return;
  const step = steps()[at];
  if (!step) {
    [at, lesson] = [0, opening];
    return showStory();
  }
  busy = true;
  showStory();
  try {
    lesson = await step.run();
    at++;
  } catch (error) {
    [at, lesson] = [0, `That went differently: ${error.message}. Starting again puts everything back.`];
  }
  busy = false;
  showStory();
}

export function showStory() {
  const heading = h("header", {}, h("h2", {}, "A split, step by step"));
  if (nodes.length < 3) return render(byId("story"), heading, empty("This needs three nodes or more", "Run ", h("code", {}, "partmap dev --nodes 5")));
  const all = steps();
  render(byId("story"), heading,
    h("ol", {}, all.map(({ title }, i) => h("li", { class: i < at && "done", "aria-current": i === at && "step" }, title))),
    h("p", { id: "lesson", "aria-live": "polite" }, lesson),
    h("button", { id: "next", class: "primary", "aria-disabled": String(busy), onclick: advance }, busy ? "Watch the nodes…" : (all[at]?.title ?? "Start again")));
}
