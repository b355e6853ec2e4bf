// The focus goes to the details when they open, and back to where it came from when they close.

import { byId } from "./dom.js";
import { href, route } from "./route.js";

const panel = byId("inspector");
let selection = null; // the address, but for what only changes the view
let opener = null; // the link that led to the details, if one did
let owed = false; // to details that cannot be shown yet

// keepPlace runs show, for an address that has changed.
export function keepPlace(show) {
  const [focused, previous] = [document.activeElement, selection];
  const inside = panel.contains(focused);
  selection = href({ ...route(), at: null, color: null });
  show();
  if (selection === previous && !inside) return; // the slider keeps the focus
  if (!inside) opener = focused.closest("a");
  owed = panel.hidden && selection !== href({ at: null, color: null });
  if (!panel.hidden) enter();
  else if (inside) (opener?.checkVisibility() ? opener : byId("cells")).focus();
}

// settleFocus is for a shared link, whose details come once the map has loaded.
export function settleFocus() {
  if (!owed || panel.hidden) return;
  owed = false;
  if (document.activeElement === document.body) enter();
}

function enter() {
  panel.focus({ preventScroll: true });
  panel.scrollTop = 0;
  panel.firstElementChild.scrollIntoView({ block: "nearest" });
}
