// The slider through time. Its last stop is the present.

import { summaryOf } from "./deeds.js";
import { byId, h, render } from "./dom.js";
import { when } from "./format.js";
import { hasPast } from "./past.js";
import { href, moment, route } from "./route.js";

const addressPause = 120; // browsers refuse an address that changes too often
const [card, slider] = [byId("timeline"), byId("slider")];

let stops = null; // the live feed
let moving = null; // a timer, while the address is behind the slider
let destination = null; // of that move: a revision, or null for live

// showTimeline takes the live feed, and the past if that is what the page shows.
export function showTimeline(model, feed, past, cluster) {
  stops = feed;
  const known = Boolean(model.map && cluster) && feed.oldest !== null;
  const [first, last] = [feed.oldest ?? 0, Math.max(feed.oldest, feed.revisions[0]?.revision ?? 0)];
  card.hidden = !past && !model.map;
  card.classList.toggle("seeking", past?.arrived === false);
  byId("travel").hidden = known && !hasPast(cluster);
  [slider.min, slider.max, slider.disabled] = [first, last, !known || first === last];
  if (!moving) slider.value = moment() ?? last;
  const entry = past?.arrived && !past.problem ? past.feed.revisions.find(({ revision }) => revision <= moment()) : null;
  slider.ariaValueText = past ? `Revision ${moment()}${entry ? `: ${summaryOf(entry)}` : ""}` : "Live";
  byId("earlier").ariaDisabled = String(slider.valueAsNumber <= first);
  byId("later").ariaDisabled = String(!past);
  byId("live").hidden = !past;
  render(byId("timeline-title"), past ? `The past: revision ${route().at}` : "Timeline");
  render(byId("moment"), past ? past.delay?.message ?? (entry && caption(entry, summaryOf(entry), first)) : known && invitation(first, last, cluster));
}

const caption = ({ revision, time, actor, reason }, summary, oldest) => [
  revision > oldest && [h("a", { id: "see-diff", href: href({ revision }) }, `Diff of ${revision}`), " · "],
  h("time", { datetime: time }, when(time)), " · ", h("bdi", {}, summary), actor ? ` · by ${actor}` : "", Boolean(reason) && [" · ", h("bdi", {}, reason)],
];

function invitation(first, last, cluster) {
  if (!hasPast(cluster)) return ["The past, diffs and undo need level 2. Raise the cluster's with ", h("code", {}, "partmap upgrade"), "."];
  return first < last ? `Slide back to see the map as it was, as far as revision ${first}.` : "History has no earlier state of this map.";
}

// step goes to the map's own next revision where the feed knows that, since other maps' revisions lie between.
function step(direction) {
  const [at, { revisions, next }] = [slider.valueAsNumber, stops];
  const neighbour = direction < 0 ? revisions.find(({ revision }) => revision < at) : revisions.findLast(({ revision }) => revision > at);
  const unknown = next > 0 && (direction < 0 ? !neighbour : at < next - 1);
  slider.value = unknown ? at + direction : neighbour?.revision ?? (direction < 0 ? slider.min : slider.max);
  follow();
}

// follow makes one entry in the browser's history for a whole journey, so that Back ends it.
function follow() {
  destination = slider.value === slider.max ? null : slider.value; // now, since the present moves on
  moving ??= setTimeout(() => {
    moving = null;
    const address = href({ ...route(), at: destination });
    if (moment() === null) location.assign(address);
    else location.replace(address);
  }, addressPause);
}

slider.oninput = follow;
slider.onkeydown = (event) => {
  const direction = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
  if (!direction || event.altKey || event.metaKey) return;
  event.preventDefault();
  step(direction);
};
byId("earlier").onclick = () => step(-1);
byId("later").onclick = () => step(1);
byId("live").onclick = () => {
  slider.value = slider.max;
  slider.focus();
  follow();
};
