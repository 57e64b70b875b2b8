// The result's pane: the status, the errors and the response.

import { byId, element, fill } from "../display.js";
import { prettyParts } from "./pretty.js";

export function showWaiting() {
  clear("Running…");
  byId("stop").hidden = false;
}

/** For a request that got no response, or was not sent. A `location` is one in `editor`. */
export function showFailure(status, { message, location }, editor) {
  clear(status);
  fill("problems", problem({ message, locations: location && [location] }, editor));
}

/** The locations of the response's errors are those in `editor`. */
export function showResponse({ status, body, milliseconds }, editor) {
  const answer = graphqlAnswer(body);
  const errors = answer?.errors ?? [];
  const hasFailed = !answer || errors.length > 0 || status >= 400;
  const blob = new Blob([body], { type: "application/json" });
  const facts = [errors.length > 0 && `${errors.length} error${errors.length > 1 ? "s" : ""}`, duration(milliseconds), size(blob.size)];
  clear(element("span", { className: `badge ${hasFailed ? "failed" : "succeeded"}` }, `HTTP ${status}`), ` ${facts.filter(Boolean).join(" · ")}`);
  if (!answer) {
    fill("problems", problem({ message: "This is no GraphQL response. A proxy may have answered for a server that has stopped." }));
    return fill("result", body.slice(0, 2000));
  }
  fill("problems", errors.map((error) => problem(error, editor)));
  Object.assign(byId("download"), { href: URL.createObjectURL(blob), hidden: false });
  showNextPart(prettyParts(body));
}

function clear(...status) {
  URL.revokeObjectURL(byId("download").href);
  fill("status", status);
  fill("problems");
  fill("result");
  if (document.activeElement === byId("stop")) byId("run").focus();
  for (const id of ["stop", "download", "show-more"]) byId(id).hidden = true;
  byId("show-more").onclick = null;
}

function graphqlAnswer(body) {
  try {
    const answer = JSON.parse(body);
    return "data" in answer || Array.isArray(answer.errors) ? answer : null;
  } catch {
    return null;
  }
}

function showNextPart(parts) {
  const [{ part, share }, button] = [parts.next().value, byId("show-more")];
  byId("result").append(part);
  if (share === 1 && document.activeElement === button) byId("answer").focus({ preventScroll: true });
  button.hidden = share === 1;
  button.textContent = `Show more (${share < 0.01 ? "under 1" : Math.floor(100 * share)}% is shown)`;
  button.onclick = () => showNextPart(parts);
}

function problem({ message, locations, path, extensions }, editor) {
  const places = (locations ?? []).map((location) =>
    element("button", { className: "link", onclick: () => editor.goTo(location) }, `Line ${location.line}, column ${location.column}`),
  );
  const facts = [path && `in ${path.join(".")}`, extensions?.code].filter(Boolean).map((fact) => element("span", {}, fact));
  const details = [...places, ...facts];
  return element("div", { className: "problem" }, element("p", {}, message), details.length > 0 && element("p", { className: "details" }, details));
}

const duration = (milliseconds) => (milliseconds < 1000 ? `${Math.ceil(milliseconds)} ms` : `${(milliseconds / 1000).toFixed(1)} s`);

function size(bytes) {
  if (bytes < 1000) return `${bytes} bytes`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}
