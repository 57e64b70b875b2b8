// Loading one situation's advice, and a bounded part of the graph around it.

import { request } from "./api.js";

const PLAN_STEPS = 30;
const ARRIVALS = 20;
const PLAN_STEPS_DRAWN = 6;
const MAX_MOVES = 20;
const ROUNDS = 3;
const MOVES_ASKED = 40;
// How many actions of a state, and outcomes of an action, are drawn.
const AT_START = { actions: 5, outcomes: 3 };
const FURTHER = { actions: 3, outcomes: 2 };

const STATE = "{ text key value }";
const MOVE = `{ state ${STATE} action nextState ${STATE} probability meanReward value count unfinished }`;
const LIMITS = "$avoid: [String!], $avoidStates: [String!], $where: JSON";
const LIMITED = "policy: $policy, horizon: $horizon, avoid: $avoid, avoidStates: $avoidStates, where: $where";
const ASKED = `state: $text, stateKey: $key, ${LIMITED}`;
const QUESTION = `
  query ($policy: String!, $text: String, $key: String, $horizon: Int, $goal: String, ${LIMITS}) {
    known: state(policy: $policy, text: $text, stateKey: $key, horizon: $horizon) ${STATE}
    start: state(policy: $policy, text: $text, stateKey: $key, horizon: $horizon, nearest: true) {
      text key value actions { action }
    }
    advice: rankActions(${ASKED}) {
      action value stdError downside meanReward count exact similarity earned episodes
      evidence { state reward finalReward outcome context episode index }
    }
    plan(${ASKED}, goal: $goal, maxSteps: ${PLAN_STEPS}) { value downside probability support stopReason steps ${MOVE} }
    arrivals: predecessors(${ASKED}, limit: ${ARRIVALS}) ${MOVE}
  }`;
const WHY = `query ($policy: String!, $text: String, $key: String, $horizon: Int, $goal: String, ${LIMITS}) { whyNoPlan(${ASKED}, goal: $goal) }`;

export const identity = (state) => JSON.stringify(state && (state.key ? [state.key] : state.text));
export const moveIdentity = (move) => JSON.stringify([identity(move.state), move.action, identity(move.nextState)]);

/** `moves` holds `path`, the plan's first few, and then those near the start. If `partial`, there are more. */
export async function loadAnswer(question, limits, signal) {
  const { policy, text, key, horizon } = question;
  const { known, start, advice, plan, arrivals } = await request(QUESTION, { ...question, ...limits }, signal);
  const { whyNoPlan } = plan ? {} : await request(WHY, { ...question, ...limits }, signal);
  const here = known ?? { text: text ?? key, key, value: null };
  const moves = new Map();
  const states = new Map(start ? [[identity(start), start]] : []);
  const isLimited = Object.values(limits).some(Boolean);
  const tried = (start?.actions ?? []).filter(({ action }) => !isLimited || advice.some((each) => each.action === action));
  let partial = tried.length > AT_START.actions;
  // The best value among each state's moves, where those were loaded.
  const limitedValues = new Map();

  function keep(move) {
    moves.set(moveIdentity(move), move);
    for (const state of [move.state, move.nextState].filter(Boolean)) states.set(identity(state), state);
  }
  const path = plan?.steps.slice(0, PLAN_STEPS_DRAWN) ?? [];
  path.forEach(keep);

  // The start is asked action by action, so that one with thousands of outcomes cannot hide the others.
  let asks = tried.slice(0, AT_START.actions).map(({ action }) => ({ state: start, action }));
  const expanded = new Set([identity(start), identity(here)]);
  for (let round = 0; round < ROUNDS && asks.length; round++) {
    for (const found of await successors(asks, { policy, horizon, ...limits }, signal)) {
      for (const { state, value } of found) limitedValues.set(identity(state), Math.max(value, limitedValues.get(identity(state)) ?? value));
      const best = bestOf(found, round ? FURTHER : AT_START);
      partial ||= best.length < found.length;
      for (const move of best) {
        // In a world where every step can be undone, the ways back would hide the ways on.
        const isWayBack = move.action !== best[0].action && move.nextState && expanded.has(identity(move.nextState));
        if (!round || !(isWayBack || moves.size >= MAX_MOVES)) keep(move);
        else partial ||= !moves.has(moveIdentity(move));
      }
    }
    asks = [...states].filter(([name]) => !expanded.has(name)).map(([, state]) => ({ state }));
    asks.forEach(({ state }) => expanded.add(identity(state)));
  }
  // A state's own value knows nothing of the limits.
  const drawn = [here, start, ...[...moves.values(), ...path].flatMap((move) => [move.state, move.nextState])];
  for (const state of isLimited ? drawn.filter(Boolean) : []) state.value = limitedValues.get(identity(state)) ?? null;
  return { here, start, advice, plan, whyNoPlan, arrivals, path, moves: [...moves.values()], partial };
}

async function successors(asks, common, signal) {
  const variables = { ...common };
  const [declared, fields] = [[], []];
  asks.forEach(({ state, action }, i) => {
    Object.assign(variables, { [`s${i}`]: state.key ?? state.text, [`a${i}`]: action });
    declared.push(`$s${i}: String, $a${i}: String`);
    fields.push(`m${i}: successors(${LIMITED}, limit: ${MOVES_ASKED},
      ${state.key ? "stateKey" : "state"}: $s${i}, action: $a${i}) ${MOVE}`);
  });
  const query = `query ($policy: String!, $horizon: Int, ${LIMITS}, ${declared}) { ${fields.join("\n")} }`;
  return Object.values(await request(query, variables, signal));
}

/** One state's moves come best action first, and likeliest outcome first. */
function bestOf(moves, { actions, outcomes }) {
  const best = [...new Set(moves.map((move) => move.action))].slice(0, actions);
  return best.flatMap((action) => moves.filter((move) => move.action === action).slice(0, outcomes));
}
