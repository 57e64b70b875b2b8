// JSON laid out a part at a time, so that a huge result costs only what is shown. Numbers keep the server's digits.

import { element } from "../display.js";
import { tokensOf } from "./tokens.js";

const PART_LINES = 1000;
const PART_CHARACTERS = 60_000;

/** Gives each part as an element, with the `share` of the source that has been shown with it. */
export function* prettyParts(source) {
  let [part, line, characters] = [element("div"), null, 0];
  for (const { text, kind, start } of pieces(source)) {
    const isFull = kind === "indent" && part.childElementCount >= PART_LINES;
    if (isFull || (characters >= PART_CHARACTERS && (kind === "indent" || kind === "string"))) {
      yield { part, share: start / source.length };
      [part, line, characters] = [element("div"), null, 0];
    }
    if (kind === "indent" || !line) line = part.appendChild(element("div"));
    if (kind === "indent") line.style.setProperty("--indent", `${text.length + 2}ch`);
    line.append(kind === "indent" || kind === "mark" ? text : element("span", { className: `token-${kind}` }, text));
    characters += text.length;
  }
  yield { part, share: 1 };
}

function* pieces(source) {
  let [depth, previous] = [0, ""];
  for (const { kind, text, start } of tokensOf(source)) {
    if (kind === "space") continue;
    const [opened, closes] = [previous === "{" || previous === "[", text === "}" || text === "]"];
    depth += opened - closes;
    if (opened !== closes || previous === ",") yield { kind: "indent", text: "  ".repeat(depth), start };
    if (kind === "string") yield* stringPieces(text, start, source[start + text.length] === ":" ? "key" : "string");
    else yield { kind: kind === "mark" ? kind : "number", text: text === ":" ? ": " : text, start };
    previous = text;
  }
}

function* stringPieces(quoted, start, kind) {
  // The server escapes all that is not ASCII.
  const text = JSON.stringify(JSON.parse(quoted));
  for (let from = 0; from < text.length; ) {
    const splitsPair = text.codePointAt(from + PART_CHARACTERS - 1) > 0xffff;
    const to = from + PART_CHARACTERS + splitsPair;
    yield { kind, text: text.slice(from, to), start: start + (from / text.length) * quoted.length };
    from = to;
  }
}
