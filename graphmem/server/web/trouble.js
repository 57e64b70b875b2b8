// What went wrong, and what to do about it.

import { current, go, link } from "./address.js";
import { byId, element, fill, prose } from "./display.js";

// The API's names for parts of the address, where they differ.
const PARTS = { stateKey: "key", episode: "id" };
const TYPED = { messages: "chat", state: "question", where: "filter", goal: "goal", avoid: "list of actions to avoid", avoidStates: "list of states to avoid" };

const again = (label = "Try again") => element("button", { onclick: () => go(current()) }, label);

function explained({ code, field, message }) {
  const [address, part] = [current(), PARTS[field] ?? field];
  if (code === "UNREACHABLE") {
    return ["The server does not answer", "It may have been stopped. Start it again with `graphmem serve`, and then try again. The page keeps your place.", again()];
  }
  if (code === "UNAUTHENTICATED") return ["This server needs a token", "Whoever runs the server can give you one.", again("Enter a token")];
  if (part === "policy") return ["No such policy", message, link({}, "Open the one last written")];
  if (part === "id") return ["No such episode", `${message} It may have been forgotten.`, link({ policy: address.policy, view: "episodes" }, "List the episodes")];
  const whole = field === "messages" && !address.whole && link({ ...address, whole: 1 }, "Read it as one message from the user");
  if (address.view === "ask" && field in TYPED) return [`The ${TYPED[field]} was not understood`, `${message} Change it above, and ask again.`, whole];
  if (part in address) {
    return ["A filter was not understood", message, link({ ...address, [part]: null, about: null }, "Go on without that filter")];
  }
  if (!code) return ["This page has a fault", `Reload it. If that does not help, please report this: ${message}`, again()];
  return ["The server could not answer", message, again()];
}

export function showTrouble(error) {
  const [title, text, way] = explained(error);
  fill("error", element("h2", { className: "name" }, title), element("p", {}, prose(text)), way && element("p", {}, way));
  byId("error").hidden = false;
}
