// Texts, numbers and colours. Stored text reaches the page only as text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

export function fill(id, ...children) {
  byId(id).replaceChildren(...children.flat().filter(Boolean));
}

export function shortened(text, length) {
  const characters = [...text.slice(0, 4 * length).replace(/\s+/g, " ")];
  return characters.length > length ? `${characters.slice(0, length - 1).join("")}…` : characters.join("");
}

export function figure(number) {
  const size = Math.abs(number);
  const notation = size && (size < 1e-3 || size >= 1e9) ? "scientific" : "standard";
  const digits = size >= 1000 && size < 1e9 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return (number + 0).toLocaleString("en", { notation, ...digits }).replaceAll("-", "−");
}

export const signed = (number) => `${number > 0 ? "+" : ""}${figure(number)}`;

export const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

// Orange to teal stays readable with the common kinds of colour blindness.
const [POOR, MIDDLING, GOOD] = [[244, 160, 108], [246, 243, 234], [94, 205, 188]];

/** Colours for these values. Where they have both signs, zero is the middle. */
export function colourScale(values) {
  const [lowest, highest] = [Math.min(...values), Math.max(...values)];
  const middle = lowest < 0 && highest > 0 ? 0 : (lowest + highest) / 2;
  function colour(value) {
    const [end, bound] = value < middle ? [POOR, lowest] : [GOOD, highest];
    const share = bound === middle ? 0 : Math.min((value - middle) / (bound - middle), 1);
    return `rgb(${MIDDLING.map((channel, i) => Math.round(channel + share * (end[i] - channel))).join(",")})`;
  }
  return { lowest, middle, highest, colour };
}
