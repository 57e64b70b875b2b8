// The bar that narrows the overview, the map and the list of episodes.

import { current, go, link } from "./address.js";
import { byId, fill, moment, shortened } from "./display.js";

const BEHIND = { about: null, having: null, action: null, state: null, key: null, horizon: null };

export function showFilters(view, address) {
  byId("filters").hidden = !["overview", "map", "episodes"].includes(view);
  for (const control of document.querySelectorAll("[data-for]")) control.hidden = control.dataset.for !== view;
  for (const name of ["days", "limit", "verdict", "text"]) byId(name).value = address[name] ?? "";
  const { about, since, until, context } = address;
  const chip = (text, without) =>
    Object.assign(link({ ...address, offset: null, ...without }, shortened(text, 70)), {
      className: "chip",
      ariaLabel: `Remove the filter: ${text}`,
    });
  const times = [since && `from ${moment(since)}`, until && `before ${moment(until)}`].filter(Boolean);
  const items = context && Object.entries(JSON.parse(context)).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  fill(
    "chips",
    view === "episodes" && about && chip(about.replaceAll("`", ""), BEHIND),
    times.length > 0 && chip(times.join(", "), { since: null, until: null }),
    items && chip(items.join(", "), { context: null }),
  );
}

const change = (changes) => go({ ...current(), offset: null, ...changes });

byId("days").onchange = ({ target }) => change({ days: target.value, since: null, until: null });
byId("limit").onchange = ({ target }) => change({ limit: target.value });
byId("verdict").onchange = ({ target }) => change({ verdict: target.value });
byId("searching").onsubmit = (event) => {
  event.preventDefault();
  change({ text: byId("text").value.trim() });
};
