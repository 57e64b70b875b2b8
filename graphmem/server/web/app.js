// Showing the screen that the address names.

import { LAST_SCREEN, check, current, filtersOf, go, hashOf, screen, settle } from "./address.js";
import { lastQuestion, showAsk } from "./ask.js";
import { byId, card, element, fill, prose } from "./display.js";
import { lastList, showEpisodes } from "./episodes.js";
import { showFilters } from "./filters.js";
import { showLessons } from "./lessons.js";
import { showMap } from "./map.js";
import { showOverview } from "./overview.js";
import { keepFocus, keepPlace, returnTo, startAtTop } from "./places.js";
import { loadPolicy } from "./policy.js";
import { showRules } from "./rules.js";
import { showTranscript } from "./transcript.js";
import { showTrouble } from "./trouble.js";

// Each may give a function that moves to where the screen starts, if that is not its top.
const SCREENS = {
  overview: showOverview,
  map: showMap,
  episodes: showEpisodes,
  episode: showTranscript,
  ask: showAsk,
  lessons: showLessons,
  rules: showRules,
};

const main = document.querySelector("main");
let latest = new AbortController();
let shownView = null;
// The address of the screen on display, unless one is loading or has failed.
let shownHash = null;
let views = Object.keys(SCREENS);
let shownPolicy = null;
let isFirstScreen = true;

async function refresh() {
  latest.abort();
  const { signal } = (latest = new AbortController());
  const [earlierView, isReturn] = [shownView, Boolean(history.state)];
  if (shownHash) keepPlace(shownHash);
  shownHash = null;
  main.ariaBusy = "true";
  try {
    const reveal = await show(current(), signal);
    signal.throwIfAborted();
    byId("error").hidden = true;
    shownHash = location.hash;
    if (!((isReturn || shownView !== earlierView) && returnTo(shownHash))) (reveal ?? startAtTop)();
    history.replaceState("seen", "");
    sessionStorage.setItem(LAST_SCREEN, shownHash);
  } catch (error) {
    if (signal.aborted) return;
    // An older answer must not pass for this question's.
    showOnly(null);
    showTrouble(error);
    isFirstScreen = false;
  }
  main.ariaBusy = "false";
  keepFocus({ isFirstScreen });
  isFirstScreen = false;
}

async function show(given, signal) {
  // Nothing of another policy may stay at hand while this one loads, or if it fails to.
  if (given.policy !== shownPolicy) showOnly(null);
  showTabs(given);
  const policy = await loadPolicy(given.policy, signal);
  shownPolicy = policy?.name;
  views = !policy ? ["overview"] : policy.kind === "EXPERIENCE" ? ["lessons", "ask"] : Object.keys(SCREENS);
  const view = views.includes(given.view) ? given.view : views[0];
  // With the policy in the address, a write to another one does not lead a link astray.
  const address = { policy: policy?.name, ...given, view };
  settle(address);
  showTabs(address);
  byId("question").hidden = view !== "ask";
  byId("filters").hidden = true;
  check(address);
  showFilters(address, policy, signal);
  if (view !== shownView) showOnly(view);
  if (!policy) {
    return fill("overview", card("Nothing here yet", element("p", {}, prose("This store is empty. Fill it with `graphmem import FILE`, then reload."))));
  }
  const reveal = await SCREENS[view](address, policy, signal);
  byId(view).classList.remove("stale");
  return reveal;
}

function showTabs(address) {
  const { view, policy } = address;
  if (policy) byId("policy").value = policy;
  for (const tab of byId("tabs").children) {
    const own = tab.dataset.view;
    const isOfTranscript = own === "episodes" && view === "episode";
    const kept = own === "ask" ? { ...(view === "ask" ? address : lastQuestion(policy)), ...filtersOf(address) } : isOfTranscript && lastList(policy);
    Object.assign(tab, { href: hashOf({ ...screen(own), ...kept }), hidden: !views.includes(own) });
    tab.ariaCurrent = own === view || isOfTranscript ? "page" : null;
    if (tab.ariaCurrent) document.title = [tab.textContent, policy, "graphmem"].filter(Boolean).join(" · ");
  }
}

function showOnly(view) {
  shownView = view;
  for (const each of main.children) {
    each.hidden = each.id !== view;
    if (each.classList.contains("drawn")) each.replaceChildren();
    else each.classList.add("stale");
  }
}

byId("policy").onchange = ({ target }) => {
  const { view } = current();
  go({ ...(view === "ask" && lastQuestion(target.value)), policy: target.value, view: view === "episode" ? "episodes" : view });
};
addEventListener("popstate", refresh);
refresh();
