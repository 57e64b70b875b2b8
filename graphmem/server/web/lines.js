// What was said, done and seen, with each result under its call.

import { element, longText } from "./display.js";

const SPEAKERS = { USER: "User", REPLY: "Agent", CALL: "Call", RESULT: "Result", ERROR: "Result", STOPPED: "Result", STATE: "State", ACTION: "Action" };
const MARKS = { ERROR: ["failed", "✗ failed"], STOPPED: ["", "did not run"] };
const RESULTS = ["RESULT", "ERROR", "STOPPED"];

/** `extra` may give something to put at the end of a line. */
export function linesOf(lines, extra = () => null) {
  const isAnswer = (line) => line?.name && RESULTS.includes(line.kind);
  const own = lines.flatMap((line, i) => (isAnswer(line) ? [] : lineOf(line, isAnswer(lines[i + 1]) && lines[i + 1], extra(line))));
  return element("div", { className: "lines" }, own);
}

function lineOf({ kind, name, text }, result, extra) {
  const [look, mark] = MARKS[(result || { kind }).kind] ?? [];
  const title = ["CALL", "ACTION"].includes(kind) && element("b", {}, name);
  return element(
    "div",
    { className: `line ${kind.toLowerCase()}` },
    element("span", { className: "speaker" }, SPEAKERS[kind]),
    element(
      "div",
      {},
      (title || mark) && element("div", { className: "links" }, title, mark && element("span", { className: `badge ${look}` }, mark)),
      text !== "{}" && longText(text || "(nothing)", kind === "CALL" || RESULTS.includes(kind) ? "data" : ""),
      result && element("div", { className: `outcome ${result.kind.toLowerCase()}` }, longText(result.text || "(an empty result)", "data")),
      extra,
    ),
  );
}
