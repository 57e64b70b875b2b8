// The variables' text as an object. Browsers' own JSON errors differ, and some name no place, so this finds the fault itself.

import { tokensOf } from "./tokens.js";

/** Throws an Error that names the cause, and has its `location`. */
export function parseVariables(source) {
  if (!source.trim()) return {};
  let variables;
  try {
    variables = JSON.parse(source, keepingDigits);
  } catch (error) {
    const { cause, start } = firstFault(source) ?? { cause: error.message, start: 0 };
    throw faultAt(source, start, `The variables are not JSON: ${cause}.`);
  }
  if (source.trimStart().startsWith("{")) return variables;
  throw faultAt(source, source.search(/\S/), 'The variables must be one JSON object, such as {"policy": "default"}.');
}

/** A long id would be rounded on its way through a JavaScript number. */
const keepingDigits = (key, value, context) => (typeof value === "number" && JSON.rawJSON ? JSON.rawJSON(context.source) : value);

function faultAt(source, start, message) {
  const lines = source.slice(0, start).split("\n");
  return Object.assign(new Error(message), { location: { line: lines.length, column: [...lines.at(-1)].length + 1 } });
}

function firstFault(source) {
  const closers = [];
  let [wanted, previous] = ["value", null];
  for (const token of tokensOf(source)) {
    if (/^[ \t\r\n]+$/.test(token.text)) continue;
    const { kind, text, start } = token;
    const closer = closers.at(-1);
    const fault = (cause) => ({ cause, start });
    if (kind === "comment" || text === "/") return fault("it allows no comments");
    if (kind === "space") return fault("this is a special space, such as a no-break one");
    if (/^['‘’“”]$/.test(text)) return fault("names and texts need straight double quotes");
    if (kind === "string" && !isJson(text)) return fault("this text lacks its closing quote, or has a raw tab or a bad escape");

    if (text === closer && previous.text === ",") return { cause: `no comma may stand before ${closer}`, start: previous.start };
    if (text === closer && (wanted === "comma" || previous.text === "{" || previous.text === "[")) {
      closers.pop();
      wanted = "comma";
    } else if (wanted === "comma") {
      if (!closer) return fault("more follows after the end");
      if (text !== ",") return fault(`a comma or ${closer} is missing`);
      wanted = closer === "}" ? "name" : "value";
    } else if (wanted === "name") {
      if (kind !== "string") return fault("a name in double quotes must stand here");
      wanted = "colon";
    } else if (wanted === "colon") {
      if (text !== ":") return fault("a colon must follow the name");
      wanted = "value";
    } else if (text === "{" || text === "[") {
      closers.push(text === "{" ? "}" : "]");
      wanted = text === "{" ? "name" : "value";
    } else {
      if (kind === "mark") return fault("a value is missing");
      if (!isJson(text)) return fault(`${text.slice(0, 40)} is no number, true, false or null, and a text needs double quotes`);
      wanted = "comma";
    }
    previous = token;
  }
  return closers.length > 0 ? { cause: `the closing ${closers.at(-1)} is missing`, start: source.trimEnd().length } : null;
}

function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
