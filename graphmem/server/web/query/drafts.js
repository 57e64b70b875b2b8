// What the editors hold: an example, or the user's own query, which loading an example never loses.

import { byId, element, fill } from "../display.js";
import { EXAMPLES } from "./examples.js";
import { sampleOf } from "./samples.js";

const KEY = "graphmem-query-page";
const OWN = "";
const ALL = Object.values(EXAMPLES).flat();

/** Fill the editors as they were left, and keep them from now on. `onChange` follows each change of their texts. */
export function keepDrafts(query, variables, onChange) {
  const menu = byId("examples");
  const kept = JSON.parse(sessionStorage.getItem(KEY)) ?? { shown: { title: ALL[0].title, query: ALL[0].query, variables: "" } };
  let latestChoice = null;

  function show(draft, note) {
    [query.text, variables.text] = [draft.query, draft.variables];
    keep(draft, note);
  }

  function keep(draft, note) {
    latestChoice = null;
    kept.shown = draft;
    if (draft.title === OWN) kept.own = draft;
    menu.options[0].disabled = !kept.own;
    menu.value = draft.title;
    fill("example-note", note);
    onChange();
    try {
      // The own draft is not written twice, since it may be long.
      sessionStorage.setItem(KEY, JSON.stringify(draft === kept.own ? { shown: draft } : kept));
    } catch {
      sessionStorage.removeItem(KEY);
      fill("example-note", "The browser has no room for this much text, so a reload will lose it.");
    }
  }

  async function load({ title, query: text, needs, variables: variablesOf }) {
    const choice = (latestChoice = {});
    fill("example-note", needs && "Filling the example from the store…");
    try {
      const sample = needs && (await sampleOf(needs));
      if (choice !== latestChoice) return;
      const note = sample?.isStandIn && `No ${needs} were found in this store, so the variables are made up.`;
      show({ title, query: text, variables: sample ? JSON.stringify(variablesOf(sample), null, 2) : "" }, note);
    } catch (error) {
      if (choice === latestChoice) keep(kept.shown, `The example could not be filled. ${error.message}`);
    }
  }

  const groups = Object.entries(EXAMPLES).map(([label, examples]) =>
    element("optgroup", { label }, examples.map(({ title }) => new Option(`Example: ${title}`, title))),
  );
  menu.replaceChildren(new Option("Your own query", OWN), ...groups);
  menu.onchange = () => (menu.value === OWN ? show(kept.own) : load(ALL.find(({ title }) => title === menu.value)));
  for (const { input } of [query, variables]) {
    input.addEventListener("input", () => keep({ title: OWN, query: query.text, variables: variables.text }));
  }
  show(kept.shown);
}
