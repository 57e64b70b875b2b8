// The reader's place on each screen: how far it is scrolled, what is unfolded, and what has the focus.

import { byId } from "./display.js";

const CONTROLS = "a[href], button, summary, select, input, textarea";
const MOST_KEPT = 100;

const main = document.querySelector("main");
const places = new Map();
history.scrollRestoration = "manual";

const all = (selector) => [...main.querySelectorAll(`:scope > :not([hidden]) :is(${selector})`)];
// A wide window scrolls inside these, and a phone's scrolls as a whole.
const scrollers = () => [document.scrollingElement, main, ...all("aside")];

export function keepPlace(hash) {
  places.delete(hash);
  places.set(hash, {
    tops: scrollers().map(({ scrollTop }) => scrollTop),
    unfolded: all("details").map(({ open }) => open),
    focused: all(CONTROLS).indexOf(document.activeElement),
  });
  if (places.size > MOST_KEPT) places.delete(places.keys().next().value);
}

/** Gives whether that address was seen before. */
export function returnTo(hash) {
  const place = places.get(hash);
  if (!place) return false;
  all("details").forEach((details, i) => (details.open = place.unfolded[i] ?? false));
  scrollers().forEach((scroller, i) => (scroller.scrollTop = place.tops[i] ?? 0));
  all(CONTROLS)[place.focused]?.focus({ preventScroll: true });
  return true;
}

export function startAtTop() {
  for (const scroller of scrollers()) scroller.scrollTop = 0;
}

/** A control that was used may be gone with its screen, and the keyboard would then start again from the top. */
export function keepFocus({ isFirstScreen }) {
  const heading = byId("error").hidden ? all("h2").find((each) => each.checkVisibility()) : byId("error").querySelector("h2");
  const focused = document.activeElement;
  if (isFirstScreen || !heading) return;
  if (focused !== document.body && focused.checkVisibility()) return void (byId("announcement").textContent = heading.textContent);
  Object.assign(heading, { tabIndex: -1 }).focus({ preventScroll: true });
}
