// The query page: connects to the server, and runs what the editors hold.

import { LAST_SCREEN } from "../address.js";
import { post, request } from "../api.js";
import { byId, fill } from "../display.js";
import { offerCompletion } from "./completion.js";
import { showDocs } from "./docs.js";
import { keepDrafts } from "./drafts.js";
import { Editor } from "./editor.js";
import { operationNames } from "./operations.js";
import { showFailure, showResponse, showWaiting } from "./result.js";
import { loadTypes } from "./schema.js";
import { parseVariables } from "./variables.js";

const [query, variables] = [new Editor(byId("query-editor")), new Editor(byId("variables-editor"))];
let running = null;

async function connect() {
  byId("unconnected").hidden = true;
  let caller;
  try {
    ({ caller } = await request("{ caller { tenant mayWrite } }"));
  } catch (error) {
    fill("trouble", error.message);
    byId("unconnected").hidden = false;
    return byId("retry").focus();
  }
  fill("tenant", `Tenant: ${caller.tenant}`);
  byId("tenant").hidden = !caller.tenant;
  byId("read-only").hidden = caller.mayWrite;
  // Only now: had the server asked for a new token, the drafts and the last screen would have gone with the old one.
  byId("to-explorer").hash = sessionStorage.getItem(LAST_SCREEN) ?? "";
  keepDrafts(query, variables, listOperations);
  byId("workbench").hidden = false;
  await showSchema();
}

async function showSchema() {
  try {
    const types = await loadTypes();
    showDocs(types);
    offerCompletion(query, types);
  } catch (error) {
    fill("docs", `The schema could not be read. ${error.message}`);
  }
}

function listOperations() {
  const [menu, names] = [byId("operation"), operationNames(query.text)];
  const chosen = menu.value;
  menu.replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
  menu.hidden = names.length < 2;
}

async function run() {
  // A second press must not send a mutation twice.
  if (running) return;
  const body = { query: query.text, operationName: byId("operation").value || null };
  try {
    body.variables = parseVariables(variables.text);
  } catch (error) {
    return showFailure("Not sent", error, variables);
  }
  running = new AbortController();
  showWaiting();
  try {
    const start = performance.now();
    const response = await post(body, running.signal);
    showResponse({ status: response.status, body: await response.text(), milliseconds: performance.now() - start }, query);
  } catch (error) {
    if (running.signal.aborted) showFailure("Stopped", { message: "The page waits no longer, but the server may still finish the request." });
    else showFailure("No response", error);
  } finally {
    running = null;
  }
}

async function runAndReveal() {
  await run();
  // On a narrow screen, the result is below the editors.
  byId("response").scrollIntoView({ block: "nearest" });
}

byId("retry").onclick = connect;
byId("run").onclick = runAndReveal;
byId("stop").onclick = () => running.abort();
byId("workbench").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  if (!event.repeat) runAndReveal();
});
// The browser's Back can bring the page back as it was, though the token has changed since.
addEventListener("pageshow", (event) => event.persisted && location.reload());
connect();
