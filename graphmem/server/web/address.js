// The page's address holds the screen, the filters and the question, so that the back button and shared links work.

import { failure } from "./api.js";
import { element, shortened } from "./display.js";

// In `sessionStorage`: where the query page's link to the explorer leads.
export const LAST_SCREEN = "graphmem-screen";
const FILTERS = ["days", "since", "until", "context"];
// Browsers refuse an address of 2 MB.
const LONGEST = 1_500_000;

const isWhole = (least) => (value) => /^\d{1,9}$/.test(value) && value >= least;
// A browser takes the 31st of February for a day in March.
const isTime = (value) => Boolean(/^\d{4}-\d\d-\d\d(?:T|$)/.test(value) && new Date(value).toJSON() && new Date(value.slice(0, 10)).toJSON()?.startsWith(value.slice(0, 10)));
// What each part must be. Anyone may edit an address, and a shared one may arrive cut off.
const PARTS = {
  days: [(value) => value > 0 && value < 1e5, "a number of days"],
  since: [isTime, "a date, such as 2026-01-31"],
  until: [isTime, "a date, such as 2026-01-31"],
  context: [(value) => Boolean(objectIn(value)), 'a JSON object, such as {"project": "shop"}'],
  verdict: [(value) => ["FAILED", "SUCCEEDED", "UNRATED"].includes(value), "FAILED, SUCCEEDED or UNRATED"],
  status: [(value) => ["TRIAL", "PROVEN", "RETIRED"].includes(value), "TRIAL, PROVEN or RETIRED"],
  offset: [isWhole(0), "a whole number"],
  step: [isWhole(0), "a whole number"],
  limit: [isWhole(1), "a whole number from 1"],
  horizon: [isWhole(1), "a whole number from 1"],
};

/** The object that a text of JSON has, if it has one. */
export function objectIn(text) {
  try {
    const parsed = JSON.parse(text);
    return parsed?.constructor === Object ? parsed : null;
  } catch {
    return null;
  }
}

export function current() {
  const address = Object.fromEntries([...new URLSearchParams(location.hash.slice(1))].filter(([, value]) => value));
  const isQuestion = address.state || address.key || address.horizon;
  return { view: isQuestion ? "ask" : "overview", ...address };
}

export function check(address) {
  for (const [name, [isRight, what]] of Object.entries(PARTS)) {
    if (name in address && !isRight(address[name])) {
      throw failure(`“${name}” must be ${what}, and not “${shortened(address[name], 60)}”.`, "INVALID_INPUT", name);
    }
  }
}

export function hashOf(address) {
  return `#${new URLSearchParams(Object.entries(address).filter(([, value]) => value || value === 0))}`;
}

export const filtersOf = (address) => Object.fromEntries(FILTERS.map((name) => [name, address[name]]));

/** Another screen, on the same policy and with the same filters. */
export function screen(view, more = {}) {
  const here = current();
  return { policy: here.policy, view, ...filtersOf(here), ...more };
}

export const link = (address, ...children) => element("a", { href: hashOf(address) }, ...children);

export const toEpisode = (id, step) => screen("episode", { id, step });

/** The episodes behind a figure. `about` says what they are. */
export const toEpisodes = (about, more) => screen("episodes", { about, ...more });

export const fits = (address) => hashOf(address).length <= LONGEST;

/** Also where it is the address already, so that the screen is brought up to date. */
export function go(address) {
  if (hashOf(address) !== location.hash) history.pushState(null, "", hashOf(address));
  dispatchEvent(new Event("popstate"));
}

/** Rewrites the address of the screen on display. */
export const settle = (address) => history.replaceState(history.state, "", hashOf(address));

export const SELECTION = "$policy: String!, $since: DateTime, $until: DateTime, $context: JSON";
export const SELECTED = "policy: $policy, since: $since, until: $until, context: $context";

/** The variables of `SELECTION`. */
export function selection({ policy, days, since, until, context }) {
  const lately = days ? new Date(Date.now() - days * 86_400_000).toISOString() : undefined;
  return { policy, since: since ?? lately, until, context: context && JSON.parse(context) };
}
