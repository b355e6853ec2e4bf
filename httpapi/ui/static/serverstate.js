// Registering a server, and making one active.

import { mapPath, request } from "./api.js";
import { Dialog, Unchanged } from "./dialog.js";
import { h } from "./dom.js";
import { field, nameInput } from "./fields.js";

export function confirmRegister(model, { server }) {
  const [zone, address] = ["zone", "address"].map((id) => nameInput({ id, placeholder: "Optional" }));
  const first = !model.servers().some((s) => s.registered);
  new Dialog(model, {
    title: `Register ${server}`,
    action: "Register",
    body: [
      h("p", { class: "quiet" }, "So far it is only a name on its partitions. Registering it moves nothing, and lets plans give it its share.",
        first && " It is the first, so register the other owners too, or plans will give them nothing more."),
      field("Zone", zone),
      field("Address", address),
    ],
    async submit(writer) {
      // What is left out is kept, should it have been registered meanwhile.
      const body = { zone: zone.value.trim() || undefined, address: address.value.trim() || undefined };
      await writer.send("PUT", mapPath(model.name, "servers", server), { body });
      return `${server} is registered.`;
    },
  });
}

export function confirmActivate(model, { server, state }) {
  const [path, body] = [mapPath(model.name, "servers", server), { state: "active" }];
  let takesCondition = true; // until the cluster turns out to be at level 1

  // activate resolves to whether the server was still registered.
  async function activate(writer) {
    try {
      if (!takesCondition && !(await request("GET", path)).registered) return false;
      await writer.send("PUT", path, { body, headers: takesCondition && { "If-Match": "*" } });
      return true;
    } catch (problem) {
      if (["condition_failed", "not_found"].includes(problem.code)) return false;
      if (problem.code !== "upgrade_needed" || !takesCondition) throw problem;
      takesCondition = false;
      return activate(writer);
    }
  }

  const dialog = new Dialog(model, {
    title: `Make ${server} active`,
    action: "Make active",
    body: h("p", { class: "quiet" }, `It is ${state} now. Nothing moves until the next rebalance gives it its share.`),
    async submit(writer) {
      if (await activate(writer)) return `${server} is active.`;
      dialog.offer(false);
      throw new Unchanged(`${server} has been removed from this map while you were looking.`);
    },
  });
}
