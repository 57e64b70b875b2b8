// The page's address holds the screen and the question, so that the back button and shared links work.

import { element } from "./display.js";

const FILTERS = ["days", "since", "until", "context"];

export function current() {
  const address = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const isQuestion = address.state || address.key || address.horizon;
  return { view: isQuestion ? "ask" : "overview", ...address };
}

export function hashOf(address) {
  return `#${new URLSearchParams(Object.entries(address).filter(([, value]) => value || value === 0))}`;
}

/** Another screen, on the same policy and with the same filters. */
export function screen(view, more = {}) {
  const here = current();
  return { policy: here.policy, view, ...Object.fromEntries(FILTERS.map((name) => [name, here[name]])), ...more };
}

export const link = (address, ...children) => element("a", { href: hashOf(address) }, ...children);

export const toEpisode = (id, step) => screen("episode", { id, step });

/** The episodes behind a figure. `about` says what they are. */
export const toEpisodes = (about, more) => screen("episodes", { about, ...more });

/** Also where it is the address already, so that the screen is brought up to date. */
export function go(address) {
  if (hashOf(address) !== location.hash) history.pushState(null, "", hashOf(address));
  dispatchEvent(new Event("popstate"));
}

export const SELECTION = "$policy: String!, $since: DateTime, $until: DateTime, $context: JSON";
export const SELECTED = "policy: $policy, since: $since, until: $until, context: $context";

/** The variables of `SELECTION`. */
export function selection({ policy, days, since, until, context }) {
  const lately = Number(days) ? new Date(Date.now() - days * 86_400_000).toISOString() : undefined;
  return { policy, since: since ?? lately, until, context: context && JSON.parse(context) };
}
