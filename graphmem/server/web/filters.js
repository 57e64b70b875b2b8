// The bar that narrows the overview, the map and the lists of episodes and lessons.

import { current, go, link, selection } from "./address.js";
import { BEHIND } from "./episodes.js";
import { asText, byId, counted, element, fill, moment, select, shortened } from "./display.js";
import { valuesOf } from "./policy.js";

let projectKey = null;
let searched = "";

export function showFilters(address, policy, signal) {
  const controls = [...document.querySelectorAll("[data-for]")];
  for (const control of controls) control.hidden = !policy || !control.dataset.for.split(" ").includes(address.view);
  byId("filters").hidden = controls.every(({ hidden }) => hidden);
  if (byId("filters").hidden) return;
  select("days", address.days, `the last ${counted(Number(address.days), "day")}`);
  select("limit", address.limit, `the ${address.limit} most used`);
  for (const name of ["verdict", "status"]) byId(name).value = address[name] ?? "";
  // What was typed and not yet searched for stays, as long as the search does.
  if (searched !== (searched = address.text ?? "")) byId("text").value = searched;
  projectKey = policy.settings.projectKey;
  const { [projectKey]: project, ...others } = selection(address).context ?? {};
  if (address.view === "lessons") return fill("chips");
  showProjects(project, policy, signal);
  showChips(address, others, project);
}

async function showProjects(chosen, policy, signal) {
  function show(groups) {
    const options = groups.map(({ value, episodes }) => element("option", { value: JSON.stringify(value) }, `${shortened(asText(value), 50)} (${episodes.toLocaleString("en")})`));
    fill("project", element("option", { value: "" }, "all"), options);
    if (chosen !== undefined) select("project", JSON.stringify(chosen), shortened(asText(chosen), 50));
    byId("projects").hidden = byId("project").length === 1;
  }
  if (!policy.groups.has(projectKey)) show([]);
  const groups = await valuesOf(policy, projectKey, signal);
  if (!signal.aborted) show(groups);
}

function showChips(address, items, project) {
  const { view, about, since, until } = address;
  const chip = (text, without) =>
    Object.assign(link({ ...address, offset: null, ...without }, shortened(text, 70)), {
      className: "chip",
      ariaLabel: `Remove the filter: ${text}`,
    });
  const times = [since && `from ${moment(since)}`, until && `before ${moment(until)}`].filter(Boolean);
  const named = Object.entries(items).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  fill(
    "chips",
    view === "episodes" && about && chip(about.replaceAll("`", ""), BEHIND),
    times.length > 0 && chip(times.join(", "), { since: null, until: null }),
    named.length > 0 && chip(named.join(", "), { context: contextOf({}, project) }),
  );
}

function contextOf(items, project) {
  const context = JSON.stringify({ ...items, [projectKey]: project });
  return context === "{}" ? null : context;
}

const change = (changes) => go({ ...current(), offset: null, after: null, ...changes });

byId("days").onchange = ({ target }) => change({ days: target.value, since: null, until: null });
byId("project").onchange = ({ target }) => change({ context: contextOf(selection(current()).context, target.value ? JSON.parse(target.value) : undefined) });
for (const name of ["limit", "verdict", "status"]) byId(name).onchange = ({ target }) => change({ [name]: target.value });
byId("searching").onsubmit = (event) => {
  event.preventDefault();
  change({ text: (searched = byId("text").value.trim()) });
};
