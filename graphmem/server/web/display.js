// Texts, numbers and colours. Stored text reaches the page only as text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat(2).filter(Boolean));
  return made;
}

export function fill(id, ...children) {
  byId(id).replaceChildren(...children.flat().filter(Boolean));
}

export const remark = (...texts) => element("p", { className: "muted" }, ...texts);

export const card = (title, ...children) => element("section", { className: "card" }, element("h2", {}, title), ...children);

/** What stands in backticks is a name. */
export const prose = (text) => text.split(/`([\w./:=() -]{1,130})`/).map((part, i) => (i % 2 ? element("code", {}, part) : part));

/** The first few items, and the rest on demand. `wrap` makes an element of some. */
export function more(items, first, wrap) {
  if (items.length <= first + 1) return items.length > 0 && wrap(items);
  const rest = element("details", {}, element("summary", {}, `${items.length - first} more`), wrap(items.slice(first)));
  return [wrap(items.slice(0, first)), rest];
}

export const moment = (time) => `${time.slice(0, 16).replace("T", " ")} UTC`;

export function shortened(text, length) {
  const characters = [...text.slice(0, 4 * length).replace(/\s+/g, " ")];
  return characters.length > length ? `${characters.slice(0, length - 1).join("")}…` : characters.join("");
}

export function figure(number) {
  const size = Math.abs(number);
  const notation = size && (size < 1e-3 || size >= 1e9) ? "scientific" : "standard";
  const digits = size >= 1000 && size < 1e9 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: size < 1 ? 2 : 3 };
  return (number + 0).toLocaleString("en", { notation, ...digits }).replaceAll("-", "−");
}

export const signed = (number) => `${number > 0 ? "+" : ""}${figure(number)}`;

export const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

// Orange to teal stays readable with the common kinds of colour blindness.
const PALE = [[244, 160, 108], [246, 243, 234], [94, 205, 188]];

/** Colours for these values. Where they have both signs, zero is the middle. */
export function colourScale(values, [poor, middling, good] = PALE) {
  const [lowest, highest] = [Math.min(...values), Math.max(...values)];
  const middle = lowest < 0 && highest > 0 ? 0 : (lowest + highest) / 2;
  function colour(value) {
    const [end, bound] = value < middle ? [poor, lowest] : [good, highest];
    const share = bound === middle ? 0 : Math.min((value - middle) / (bound - middle), 1);
    return `rgb(${middling.map((channel, i) => Math.round(channel + share * (end[i] - channel))).join(",")})`;
  }
  return { lowest, middle, highest, colour };
}
