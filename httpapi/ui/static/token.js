// The bearer token, which is kept for this tab only.

import { byId, callout, h } from "./dom.js";

const storageKey = "partmap-token";
const forget = byId("forget");
let asking = null;

export const token = () => sessionStorage.getItem(storageKey);

// askForToken resolves once a token was given. All who ask meanwhile share one prompt.
export function askForToken() {
  asking ??= new Promise((resolve) => {
    const input = h("input", { id: "token", type: "password", required: "", autocomplete: "off", pattern: "\\s*[!-~]+\\s*", title: "A token is one word of ASCII." });
    const onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(storageKey, input.value.trim());
      forget.hidden = false;
      asking = null;
      dialog.remove();
      resolve();
    };
    // There is nothing to see without a token, so Escape does not dismiss it.
    const dialog = h("dialog", { "aria-labelledby": "token-title", onclose: () => dialog.showModal() },
      h("form", { onsubmit },
        h("h2", { id: "token-title" }, "This cluster needs a token"),
        h("p", { class: "quiet" }, "Paste one made with ", h("code", {}, "partmap token create"), ". It stays in this tab, and goes only to this node."),
        token() !== null && callout("bad", "That token was refused.", "It is mistyped, or has been withdrawn."),
        h("label", { class: "field" }, "Token", input),
        h("footer", { class: "row" }, h("button", { class: "primary" }, "Continue"))));
    document.body.append(dialog);
    dialog.showModal();
  });
  return asking;
}

forget.hidden = token() === null;
forget.onclick = () => {
  sessionStorage.removeItem(storageKey);
  location.reload();
};
