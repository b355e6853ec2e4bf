// What is being looked at lives in the address, such as #map=orders&partition=p7,
// so it can be shared, and Back works.

export function route() {
  const { only, ...rest } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  return only ? { ...rest, health: only === "handoff" ? "handoffs" : only } : rest; // as the first release's links have it
}

// moment returns the revision of the past that is being looked at, or null for the present.
export const moment = () => (route().at === undefined ? null : Number(route().at));

// href keeps the map, its colouring and the moment, unless the selection changes them.
export function href(selection) {
  const { map = "default", color, at } = route();
  return `#${new URLSearchParams(Object.entries({ map, color, at, ...selection }).filter(([, value]) => value != null))}`;
}

export function go(selection) {
  location.hash = href(selection);
}
