// One map as the watch has shown it. Of a partition it keeps only what a cell
// shows, so that a million fit; the rest is read when someone looks.

import { byKey, sortKey, sortNames } from "./format.js";
import { byteOrder, hasRanges } from "./keys.js";

// A cell's key is what it sorts by. That of a name is made only once there is something to sort.
const toCell = ({ partition, owner, handoff, start = null }) =>
  ({ name: partition, owner, target: handoff?.to ?? null, start, key: start && byteOrder(start) });

export class Model {
  map = null; // its settings, once loaded
  revision = 0;
  version = 0; // rises with every change
  handoffs = 0;
  #byName = new Map();
  #ordered = [];
  #added = []; // not yet in order
  #removed = false;
  #registered = new Map();
  #owned = new Map(); // by server, or null
  #planned = new Map(); // the same, with each handoff at its target
  #servers = null;
  #pages = null;

  // Nothing may be changed from a model of the past.
  constructor(name, { past = false } = {}) {
    Object.assign(this, { name, past });
  }

  get size() {
    return this.#byName.size;
  }

  get unowned() {
    return this.#owned.get(null) ?? 0;
  }

  get hasRegistered() {
    return this.#registered.size > 0;
  }

  isDown(server) {
    return this.#registered.get(server)?.live === false;
  }

  // addPage changes nothing until the last page is in.
  addPage({ page, last, revision, map, servers = [], partitions }) {
    if (page === 1) this.#pages = { map, servers, cells: [] };
    for (const record of partitions) this.#pages.cells.push(toCell(record));
    if (!last) return;
    this.map = this.#pages.map;
    this.#registered = new Map(this.#pages.servers.filter((s) => s.registered).map((s) => [s.server, s]));
    [this.#ordered, this.#added, this.#pages, this.handoffs] = [this.#pages.cells, [], null, 0];
    if (hasRanges(this.map)) this.#ordered.sort(byKey); // they come by name
    for (const index of [this.#byName, this.#owned, this.#planned]) index.clear();
    for (const cell of this.#ordered) {
      this.#byName.set(cell.name, cell);
      this.#count(cell, 1);
    }
    this.#advance(revision);
  }

  copy(other) {
    const partitions = other.cells().map(({ name, owner, target, start }) => ({ partition: name, owner, start, handoff: target && { to: target } }));
    this.addPage({ page: 1, last: true, revision: other.revision, map: other.map, servers: [...other.#registered.values()], partitions });
  }

  clear() {
    this.addPage({ page: 1, last: true, revision: 0, map: null, partitions: [] });
  }

  apply({ revision, map, servers = [], changes }) {
    this.map = map ?? this.map;
    for (const { server, record } of servers) {
      if (record?.registered) this.#registered.set(server, record);
      else this.#registered.delete(server);
    }
    for (const { partition, record } of changes ?? []) {
      let cell = this.#byName.get(partition);
      if (cell) this.#count(cell, -1);
      if (!record) {
        this.#removed = this.#byName.delete(partition) || this.#removed;
        continue;
      }
      if (cell) {
        [cell.owner, cell.target] = [record.owner, record.handoff?.to ?? null];
      } else {
        this.#byName.set(partition, (cell = toCell(record)));
        this.#added.push(cell);
      }
      this.#count(cell, 1);
    }
    this.#advance(revision);
  }

  #advance(revision) {
    this.revision = revision;
    this.version++;
    this.#servers = null;
  }

  #count({ owner, target }, step) {
    add(this.#owned, owner, step);
    add(this.#planned, target ?? owner, step);
    if (target) this.handoffs += step;
  }

  cell(name) {
    return this.#byName.get(name);
  }

  // cells returns all partitions in natural order, or ranges in the order of their keys.
  cells() {
    if (this.#removed) {
      const present = (cell) => this.#byName.get(cell.name) === cell;
      [this.#ordered, this.#added, this.#removed] = [this.#ordered.filter(present), this.#added.filter(present), false];
    }
    if (this.#added.length > 0) {
      this.#ordered = this.#ordered.concat(this.#added);
      for (const cell of this.#ordered) cell.key ??= sortKey(cell.name);
      this.#ordered.sort(byKey);
      this.#added = [];
    }
    return this.#ordered;
  }

  // overlapping returns the ranges that have some of a record's keys.
  overlapping({ start, end }) {
    const [cells, from, to] = [this.cells(), byteOrder(start), end && byteOrder(end)];
    return cells.slice(cells.findLastIndex(({ key }) => key <= from), cells.findLastIndex(({ key }) => !to || key < to) + 1);
  }

  // marked returns the test for cells that have a trouble, if a cell can show it.
  marked(trouble) {
    return new Map([
      ["unowned", (cell) => cell.owner === null || cell.gaps],
      ["dead_owner", (cell) => cell.dead ?? this.isDown(cell.owner)],
      ["handoffs", (cell) => cell.target !== null],
    ]).get(trouble);
  }

  // first returns up to limit cells that pass the test.
  first(limit, test) {
    const found = [];
    for (const cell of this.cells()) {
      if (test(cell) && found.push(cell) === limit) break;
    }
    return found;
  }

  server(name) {
    return this.servers().find(({ server }) => server === name);
  }

  // servers returns those that are registered or hold something, each with the
  // share that a plan would aim at.
  servers() {
    if (this.#servers) return this.#servers;
    const names = new Set([...this.#registered.keys(), ...this.#owned.keys(), ...this.#planned.keys()]);
    names.delete(null);
    const servers = sortNames(names).map((server) => ({
      server, weight: 1, state: "active", registered: false, live: null,
      ...this.#registered.get(server),
      partitions: this.#owned.get(server) ?? 0,
    }));
    const planned = (s) => this.#planned.get(s.server) ?? 0;
    const eligible = (s) => s.state === "active" && !s.leaving && s.live !== false && (s.registered || (!this.map?.registered_only && planned(s) > 0));
    const keeping = new Set(servers.filter((s) => s.state === "cordoned" && !s.leaving));
    // Beside registered servers, another owner gains nothing, so one that is below its share keeps what it has.
    const stuck = (s) => !s.registered && this.#registered.size > 0 && !keeping.has(s) && s.share > planned(s);
    for (let more = []; ; ) {
      for (const s of more) keeping.add(s);
      const pool = [...keeping].reduce((rest, s) => rest - planned(s), this.size);
      const weights = servers.filter((s) => eligible(s) && !keeping.has(s)).reduce((sum, s) => sum + s.weight, 0);
      for (const s of servers) s.share = keeping.has(s) ? planned(s) : eligible(s) ? (pool * s.weight) / weights : 0;
      if ((more = servers.filter(stuck)).length === 0) break;
    }
    return (this.#servers = servers);
  }
}

function add(counts, key, step) {
  const sum = (counts.get(key) ?? 0) + step;
  if (sum === 0) counts.delete(key);
  else counts.set(key, sum);
}
