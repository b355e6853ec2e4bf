// Takes the visitor through the story, who may do anything to the nodes meanwhile. At each
// look it checks what the story relies on, and says what is in the way, or starts again.

import { byId, callout, empty, h, render } from "../ui/dom.js";
import { attempt } from "./actions.js";
import { nextLook, nodes } from "./cluster.js";
import { opening, steps } from "./story.js";

const patience = 30_000;

// A walk is one go through the story. Starting again makes another, so a step that is still under way changes nothing.
const newWalk = (setback) => ({ at: 0, lesson: opening, setback, learnt: {}, premise: null, busy: false, awaited: null });
let walk = newWalk();

const hindrance = () => walk.premise?.() || {};

export function startAgain(why) {
  if (walk.at > 0 || walk.busy) walk = newWalk(`${why} The guide starts again.`);
}

// guideFor returns the means by which a step of that walk watches the nodes.
function guideFor(own) {
  async function look() {
    await nextLook();
    if (own !== walk) throw new Error("the guide has started again");
  }
  async function until(what, condition) {
    for (let deadline = Date.now() + patience; ; ) {
      await look();
      own.awaited = null;
      if (hindrance().obstacle) deadline = Date.now() + patience;
      else if (condition()) return;
      else if (Date.now() > deadline) throw new Error(`it gave up waiting for ${what}`);
      else own.awaited = what;
    }
  }
  return { look, until, relyOn: (premise) => (own.premise = premise) };
}

async function take(step, own) {
  Object.assign(own, { busy: true, setback: null });
  showGuide();
  try {
    own.lesson = await step.run(guideFor(own), own.learnt);
    own.at++;
  } catch (error) {
    const why = `That went differently: ${error.message}.`;
    if (step.fragile && own === walk) startAgain(why);
    else own.setback = `${why} Take the step again.`;
  }
  Object.assign(own, { busy: false, awaited: null });
  showGuide();
}

function advance() {
  const { remedy } = hindrance();
  if (remedy) return attempt(remedy.run);
  if (walk.busy) return;
  const step = steps()[walk.at];
  if (step) return take(step, walk);
  walk = newWalk();
  showGuide();
}

export function showGuide() {
  const heading = h("header", {}, h("h2", {}, "A split, step by step"));
  if (nodes.length < 3) return render(byId("story"), heading, empty("This needs three nodes or more", "Run ", h("code", {}, "partmap dev --nodes 5")));
  const { spoiler, obstacle, remedy } = hindrance();
  if (spoiler) startAgain(spoiler);
  const [all, { at, busy, setback, lesson, awaited }] = [steps(), walk];
  if (!busy && !setback && all[at]?.doneByHand?.()) return take(all[at], walk);
  const trouble = obstacle ?? setback;
  render(byId("story"), heading,
    h("ol", {}, all.map(({ title }, i) => h("li", { class: i < at && "done", "aria-current": i === at && "step" }, title))),
    h("div", { id: "lesson", "aria-live": "polite" }, h("p", {}, lesson), trouble && callout("warn", null, trouble)),
    h("button", { id: "next", class: "primary", "aria-disabled": String(busy && !remedy), onclick: advance },
      remedy?.title ?? (awaited ? `Waiting for ${awaited}…` : busy ? "Watch the nodes…" : (all[at]?.title ?? "Start again"))));
}
