// Joins the parts: one watch and one poll bring news, and refresh shows it.

import { read, request } from "./api.js";
import { showAutopilot } from "./autopilot.js";
import { Census } from "./census.js";
import { showCluster } from "./cluster.js";
import { resetColors } from "./colors.js";
import { closeDialogsBut } from "./dialog.js";
import { byId, h, render } from "./dom.js";
import { Feed } from "./feed.js";
import { keepPlace, settleFocus } from "./focus.js";
import { Gauges } from "./gauges.js";
import { showMap } from "./grid.js";
import { healthOf, showHealth, troubles } from "./health.js";
import { showInspector } from "./inspector.js";
import { Model } from "./model.js";
import { learnServers } from "./names.js";
import { showNotice } from "./notice.js";
import { Inspection } from "./partition.js";
import { Past } from "./past.js";
import { confirmRebalance } from "./plan.js";
import { RevisionDiff } from "./revision.js";
import { go, href, moment, route } from "./route.js";
import { Routers } from "./routers.js";
import { showSearch } from "./search.js";
import { showServers } from "./servers.js";
import { showTimeline } from "./timeline.js";
import { TroubleList } from "./troublelist.js";
import { Watch, hidesMap } from "./watch.js";

const pollPause = 1000;
const restPerWork = 3; // however fast changes come, drawing leaves most of the time to input

const node = { status: null, cluster: null, maps: [], problem: null };
let model, health, census, gauges, watch, feed, routers; // of the live map
let past; // while the page shows that instead
let inspection, diff; // what is selected, if it has to be read
let troubleList; // the last one, so that Back finds it at its page
let address; // that all of those are for
let scheduled = false;
let restUntil = 0;

function refresh() {
  if (scheduled) return;
  scheduled = true;
  setTimeout(() => requestAnimationFrame(() => {
    scheduled = false;
    if (location.hash !== address) return; // navigate has yet to hear of it, and shows it then
    const began = performance.now();
    show();
    restUntil = performance.now() + restPerWork * (performance.now() - began);
  }), restUntil - performance.now());
}

function show() {
  const shown = past ?? { model, health, census, gauges, feed };
  const judged = !past && !hidesMap(watch.problem);
  const readers = [
    inspection, diff, feed,
    ...(past ? [past, past.feed] : [census, gauges, routers]),
    ...(judged ? [health, troubleList?.trouble === route().health ? troubleList : null] : []),
  ];
  for (const reader of readers) reader?.update(node.cluster).then((updated) => updated && refresh());
  closeDialogsBut(judged ? model.name : null);
  learnServers(shown.model.servers());
  render(byId("maps"), [...new Set([...node.maps, model.name])].map((name) => h("option", { "data-key": name }, name)));
  byId("maps").value = model.name;
  document.body.classList.toggle("past", Boolean(past));
  byId("health").hidden = !judged;
  showHealth(model, health, showNotice(watch, node, Boolean(past)));
  showCluster(node);
  showTimeline(model, feed, past, node.cluster);
  showMap(shown.model, shown.gauges, past?.problem ?? watch.problem);
  showAutopilot(shown.model, shown.gauges, node.cluster);
  routers.show(Boolean(past), refresh);
  showServers(shown, refresh);
  showInspector(shown, { inspection, diff, troubleList }, refresh);
  showSearch(shown.model, past?.problem ?? watch.problem);
  byId("changes").hidden = !shown.model.map;
  shown.feed.show(refresh);
  settleFocus();
}

function follow(map) {
  watch?.stop();
  [model, past, inspection, diff, troubleList] = [new Model(map), null, null, null, null];
  [health, census, gauges, feed, routers] = [healthOf(model), new Census(model), new Gauges(model), new Feed(model), new Routers(model)];
  document.title = `${map} · partmap`;
  watch = new Watch(model, {
    refreshed: refresh,
    replaced() {
      resetColors(model.servers().map(({ server }) => server));
      past?.restart();
      inspection?.outdate();
      feed.reload().then(refresh);
    },
    changing(event) {
      feed.add(event);
      if (!past && inspection && event.changes?.some(({ partition }) => partition === inspection.partition)) inspection.outdate();
    },
  });
}

function navigate() {
  const { map = "default", partition, revision, health: trouble } = route();
  const at = moment();
  address = location.hash;
  if (model?.name !== map) follow(map);
  past = at === null ? null : past ?? new Past(model);
  past?.seek(at);
  if (inspection?.partition !== partition || inspection?.at !== at) inspection = partition ? new Inspection(map, partition, at) : null;
  if (diff?.revision !== Number(revision)) diff = revision ? new RevisionDiff(map, Number(revision)) : null;
  if (troubles.has(trouble) && troubleList?.trouble !== trouble) troubleList = new TroubleList(model, trouble);
  keepPlace(show);
}

async function poll() {
  try {
    const [status, cluster, { maps }] = await Promise.all([request("GET", "v1/status"), request("GET", "v1/cluster"), read("v1/maps")]);
    Object.assign(node, { status, cluster, maps: maps.map(({ map }) => map), problem: null });
    // A token may be for other maps only. Going there adds no entry to the browser's history, or Back would come here again.
    if (!route().map && node.maps.length > 0 && !node.maps.includes("default")) location.replace(href({ ...route(), map: node.maps[0] }));
  } catch (problem) {
    node.problem = problem;
  }
  setTimeout(poll, pollPause);
}

addEventListener("hashchange", navigate);
addEventListener("resize", refresh);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", refresh);
byId("maps").onchange = (event) => go({ map: event.target.value, at: null });
byId("plan").onclick = () => confirmRebalance(model);
navigate();
poll();
setInterval(refresh, pollPause); // silence is news too
