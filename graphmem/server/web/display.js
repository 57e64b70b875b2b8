// Texts, numbers and colours. Stored text reaches the page only as text nodes.

const MOST_LINES = 12;

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat(3).filter(Boolean));
  return made;
}

export function fill(id, ...children) {
  byId(id).replaceChildren(...children.flat().filter(Boolean));
}

export const remark = (...texts) => element("p", { className: "muted" }, ...texts);

export const card = (title, ...children) => element("section", { className: "card" }, element("h2", {}, title), ...children);

/** What stands in backticks is a name. */
export const prose = (text) => text.split(/`([^`\n]{1,300})`/).map((part, i) => (i % 2 ? element("code", {}, part) : part));

/** The first few items, and the rest on demand. `wrap` makes an element of some. */
export function more(items, first, wrap) {
  if (items.length <= first + 1) return items.length > 0 && wrap(items);
  const rest = element("details", {}, element("summary", {}, `${items.length - first} more`), wrap(items.slice(first)));
  return [wrap(items.slice(0, first)), rest];
}

/** A text whose rest is shown on demand, if it is well over `length`. */
export function longText(text, look = "", length = 700) {
  const block = (part) => element("div", { className: `text ${look}` }, part);
  const characters = [...text];
  const start = characters.slice(0, length).join("").split("\n").slice(0, MOST_LINES).join("\n");
  if (text.length < 1.3 * start.length) return block(text);
  const rest = element("details", {}, element("summary", {}, `All ${characters.length.toLocaleString("en")} characters`), block(text));
  return element("div", { className: "long" }, block(`${start}…`), rest);
}

/** Chooses a value in a list, which gets it as `label` if it lacks it. */
export function select(id, value = "", label = value) {
  if (![...byId(id).options].some((option) => option.value === value)) byId(id).append(element("option", { value }, label));
  byId(id).value = value;
}

/** A button that changes the store. It shows the error of `write`, or any text that it gives. */
export function writeButton(label, write, ariaLabel = null) {
  const outcome = element("span", { role: "status" });
  async function onclick({ target }) {
    if (target.ariaDisabled) return;
    [target.ariaDisabled, outcome.textContent] = ["true", " Working…"];
    outcome.textContent = ` ${(await write().catch((error) => error.message)) ?? ""}`;
    target.ariaDisabled = null;
  }
  return element("span", {}, element("button", { type: "button", onclick, ariaLabel }, label), outcome);
}

export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export const contextOf = ({ context }, most = Infinity) =>
  Object.entries(context).slice(0, most).map(([name, value]) => shortened(`${name}: ${asText(value)}`, 70));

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
