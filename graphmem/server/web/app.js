// Showing the screen that the address names.

import { current, go, hashOf, screen } from "./address.js";
import { showAsk } from "./ask.js";
import { byId, element, fill } from "./display.js";
import { showEpisodes } from "./episodes.js";
import { showFilters } from "./filters.js";
import { showMap } from "./map.js";
import { showOverview } from "./overview.js";
import { loadPolicy } from "./policy.js";
import { showTranscript } from "./transcript.js";

const SCREENS = { overview: showOverview, map: showMap, episodes: showEpisodes, episode: showTranscript, ask: showAsk };

const main = document.querySelector("main");
let latest = new AbortController();
let shownView = null;

async function refresh() {
  latest.abort();
  const { signal } = (latest = new AbortController());
  main.ariaBusy = "true";
  byId("error").hidden = true;
  try {
    await show(current(), signal);
  } catch (error) {
    if (signal.aborted) return;
    // An older answer must not pass for this question's.
    showOnly(null);
    Object.assign(byId("error"), { textContent: error.message, hidden: false });
  }
  if (signal.aborted) return;
  main.ariaBusy = "false";
  // A link that was followed is gone with its screen, and the keyboard would start again from the top.
  if (!document.activeElement.checkVisibility() || (document.activeElement === document.body && location.hash)) {
    main.focus({ preventScroll: true });
  }
}

async function show(address, signal) {
  const policy = await loadPolicy(address.policy, signal);
  const hasSteps = policy && policy.kind !== "EXPERIENCE";
  let view = Object.hasOwn(SCREENS, address.view) ? address.view : "overview";
  if (!hasSteps) view = policy ? "ask" : "overview";
  for (const tab of byId("tabs").children) {
    const own = tab.dataset.view;
    Object.assign(tab, { href: hashOf(screen(own)), hidden: !hasSteps && own !== view });
    tab.ariaCurrent = own === view || own === `${view}s` ? "page" : null;
  }
  byId("question").hidden = view !== "ask";
  showFilters(policy && view, address);
  if (view !== shownView) showOnly(view);
  if (policy) {
    await SCREENS[view]({ ...address, policy: policy.name }, policy, signal);
    return byId(view).classList.remove("stale");
  }
  const advice = element("p", {}, "This store is empty. Fill it with graphmem import FILE, then reload.");
  fill("overview", element("section", { className: "card" }, element("h2", {}, "Nothing here yet"), advice));
}

function showOnly(view) {
  shownView = view;
  for (const each of main.children) {
    each.hidden = each.id !== view;
    if (each.classList.contains("page")) each.replaceChildren();
    else each.classList.add("stale");
  }
}

byId("policy").onchange = ({ target }) => {
  const { view, horizon } = current();
  go({ policy: target.value, view: view === "episode" ? "episodes" : view, horizon });
};
addEventListener("popstate", refresh);
refresh();
