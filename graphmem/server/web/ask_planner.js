// The answer to a planner's state: advice, a plan or a route, the ways that lead there, and the graph around it.

import { filtersOf, go, objectIn, toEpisodes } from "./address.js";
import { failure, request } from "./api.js";
import { colourScale, element, fill, shortened } from "./display.js";
import { Graph } from "./graph.js";
import { loadAnswer } from "./neighbourhood.js";
import { advicePanel, arrivalsPanel, planPanel } from "./planner_panels.js";

const MOST_CHECKED = 10;
const ACTION = "query ($policy: String!, $name: String!) { findEpisodes(policy: $policy, action: $name, limit: 0) { total } }";
const STATE = `
  query ($policy: String!, $name: String!) {
    byText: state(policy: $policy, text: $name, nearest: true) { text }
    byKey: state(policy: $policy, stateKey: $name) { text }
  }`;

let graph = null;
let shown = {};

const stateAddress = ({ text, key }) => ({ ...shown, state: text, key });

export async function answerPlanner(question, nothing, signal) {
  const { policy, state: text, key, goal } = (shown = question);
  const limits = { avoid: linesOf(question.avoid), avoidStates: linesOf(question.avoidStates), where: itemsOf(question.where) };
  const [answer, unknown] = await Promise.all([
    loadAnswer({ policy, text, key, goal, horizon: Number(question.horizon) || null }, limits, signal),
    unknownAmong(limits, policy, signal),
  ]);
  const states = [answer.start, ...answer.moves.flatMap((move) => [move.state, move.nextState])];
  const scale = colourScale([...states, ...answer.advice].map((each) => each?.value ?? null).filter((value) => value !== null));
  function behind(action, at = { text, key }) {
    const about = `Behind “${shortened(action, 40)}” at “${shortened(at.text ?? at.key, 40)}”`;
    const context = limits.where && JSON.stringify(limits.where);
    return toEpisodes(about, { ...filtersOf({ context }), state: at.text, key: at.key, horizon: question.horizon, action });
  }
  const links = { behind, stateAddress };
  const isUnknown = !answer.start && !answer.arrivals.length;
  const advice = isUnknown ? nothing("Nothing is similar", "No similar state is on record.") : advicePanel(answer, scale.colour, links, goal);
  const plan = !isUnknown && planPanel(answer, links, goal);
  fill("panels", unknown.map((note) => element("p", { className: "notice" }, note)), goal ? [plan, advice] : [advice, plan], !isUnknown && arrivalsPanel(answer.arrivals, links));
  graph ??= new Graph((state) => go(stateAddress(state)));
  graph.draw(answer, scale);
}

/** A sentence for each thing to avoid that is not on record, since a typing error would else avoid nothing in silence. */
async function unknownAmong({ avoid = [], avoidStates = [] }, policy, signal) {
  const sought = async (query, name) => Object.values(await request(query, { policy, name }, signal)).some((found) => found?.total ?? found);
  const notes = [
    ...avoid.slice(0, MOST_CHECKED).map(async (name) => !(await sought(ACTION, name)) && `No action is spelled “${shortened(name, 60)}”, so that avoids nothing. Write one a line.`),
    ...avoidStates.slice(0, MOST_CHECKED).map(async (name) => !(await sought(STATE, name)) && `No state is similar to “${shortened(name, 60)}”, so that avoids nothing.`),
  ];
  return (await Promise.all(notes)).filter(Boolean);
}

function linesOf(text) {
  return text?.split("\n").map((line) => line.trim()).filter(Boolean);
}

/** A JSON object, or lines of `name=value`. As in the command line, a value is JSON if it reads as that. */
function itemsOf(text) {
  function item(line) {
    const [, name, value] = line.match(/^([^=:{]+?)\s*[=:]\s*(.+)$/) ?? [];
    if (!name) throw failure(`“${shortened(line, 60)}” is not a name and a value. Write one a line, such as region=north.`, "INVALID_INPUT", "where");
    return [name, objectIn(`{"value": ${value}}`)?.value ?? value];
  }
  return text && (objectIn(text) ?? Object.fromEntries(linesOf(text).map(item)));
}
