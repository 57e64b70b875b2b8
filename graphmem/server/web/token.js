// The token that the explorer and the query page share. It lasts until the tab closes.

import { element } from "./display.js";

const TOKEN = "graphmem-token";

export const heldToken = () => sessionStorage.getItem(TOKEN);

/** Gives whether a token was entered. What the pages kept goes with the old one, since the new may be another tenant's. */
export function askForToken({ title, hint, wasRefused = false }) {
  const input = element("input", {
    id: "token",
    type: "password",
    autocomplete: "off",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
    title: "A token has no spaces, and only ASCII characters.",
  });
  const form = element(
    "form",
    { method: "dialog" },
    element("h2", {}, title),
    wasRefused && element("p", { role: "alert", className: "warning" }, "The server refused that token."),
    element("label", { htmlFor: "token", className: "muted" }, `${hint} It is kept until this tab closes.`),
    input,
    element("button", { className: "primary", value: "given" }, "Continue"),
  );
  const dialog = document.body.appendChild(element("dialog", { ariaLabel: title }, form));
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      const isGiven = dialog.returnValue === "given";
      if (isGiven) {
        sessionStorage.clear();
        sessionStorage.setItem(TOKEN, input.value.trim());
      }
      dialog.remove();
      resolve(isGiven);
    };
  });
}
