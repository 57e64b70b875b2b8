// The page's address holds the question, so that the back button and shared links work.

import { request } from "./api.js";
import { byId, colourScale, counted, element, fill, shortened } from "./display.js";
import { Graph } from "./graph.js";
import { loadAnswer } from "./neighbourhood.js";
import { showAdvice, showLessons, showMessage, showPlan, showReport } from "./panels.js";

const ESTIMATE = "{ value low high }";
const COMPARISON = `{ graphmem ${ESTIMATE} commonestAction ${ESTIMATE} nearestState ${ESTIMATE} }`;
const OVERVIEW = `
  query ($policy: String!, $ofSteps: Boolean!) {
    policy(name: $policy) {
      summary { total episodes }
      rewards(first: 30) { nodes { text: state key: stateKey } }
      analysis @include(if: $ofSteps) { findings outdated signal agreement ${COMPARISON} separation ${COMPARISON} }
    }
  }`;
const NEWEST_EPISODE = `
  query ($policy: String!) {
    policy(name: $policy) { episodes(first: 1) { nodes { steps { text: state key: stateKey } } } }
  }`;
const LESSONS = `
  query ($policy: String!, $text: String!) {
    experiences(policy: $policy, intent: $text, topKQ: 10) { intent experience q uses similarity }
  }`;

const graph = new Graph(walkTo);
let overview = null;
let latest = new AbortController();
// The question on display, with its defaults filled in.
let shown = {};

function go({ policy, text, key, horizon }) {
  const given = Object.entries({ policy, state: text, key, horizon }).filter(([, value]) => value);
  const hash = `#${new URLSearchParams(given)}`;
  if (hash !== location.hash) history.pushState(null, "", hash);
  refresh();
}

function walkTo({ text, key }) {
  go({ ...shown, text, key });
}

async function refresh() {
  latest.abort();
  const { signal } = (latest = new AbortController());
  const main = document.querySelector("main");
  main.ariaBusy = "true";
  byId("error").hidden = true;
  try {
    await show(new URLSearchParams(location.hash.slice(1)), signal);
  } catch (error) {
    if (signal.aborted) return;
    // An older answer must not pass for this question's.
    fill("advice");
    fill("plan");
    graph.clear();
    Object.assign(byId("error"), { textContent: error.message, hidden: false });
  }
  if (!signal.aborted) main.ariaBusy = "false";
}

async function show(address, signal) {
  const name = address.get("policy");
  if (!overview || overview.name !== name) overview = await loadOverview(name, signal);
  if (!overview) {
    graph.clear();
    return showMessage("Nothing here yet", "This store is empty. Fill it with graphmem import FILE, then reload.");
  }
  const asked = { text: address.get("state"), key: address.get("key") };
  const { text, key } = asked.text || asked.key ? asked : (overview.examples[0] ?? {});
  shown = { policy: overview.name, text, key, horizon: Number(address.get("horizon")) || null };
  byId("situation").value = text ?? key ?? "";
  showHorizon(shown.horizon);
  if (!text && !key) {
    graph.clear();
    return showMessage("Nothing here yet", "This policy has no steps.");
  }
  if (overview.kind === "EXPERIENCE") {
    const { experiences } = await request(LESSONS, { policy: shown.policy, text }, signal);
    graph.clear();
    return experiences.length ? showLessons(experiences) : showNothingSimilar();
  }
  const answer = await loadAnswer(shown, signal);
  const states = [answer.start, ...answer.moves.flatMap((move) => [move.state, move.nextState])];
  const scale = colourScale([...states, ...answer.advice].filter(Boolean).map(({ value }) => value));
  graph.draw(answer, scale);
  if (!answer.advice.length) return showNothingSimilar();
  showAdvice(answer.advice, scale.colour);
  showPlan(answer.plan, walkTo);
}

function showNothingSimilar() {
  showMessage("No advice", "Nothing like this has been acted on. These have:", overview.examples, walkTo);
}

function showHorizon(horizon) {
  const [select, value] = [byId("horizon"), String(horizon ?? "")];
  if (![...select.options].some((option) => option.value === value)) {
    select.append(element("option", { value }, counted(horizon, "step")));
  }
  select.value = value;
  select.disabled = overview.kind === "EXPERIENCE";
}

async function loadOverview(wanted, signal) {
  const { policies } = await request("{ policies { name kind } }", {}, signal);
  fill("policy", policies.map(({ name }) => element("option", { value: name }, shortened(name, 60))));
  fill("summary");
  fill("report");
  if (!policies.length) return null;
  const usual = policies.find(({ name }) => name === "default") ?? policies.find(({ kind }) => kind === "STEPS");
  const chosen = wanted ? policies.find(({ name }) => name === wanted) : (usual ?? policies[0]);
  byId("policy").value = chosen?.name ?? "";
  if (!chosen) throw new Error(`This store has no policy “${shortened(wanted, 60)}”. Choose one from the list.`);

  const ofSteps = chosen.kind !== "EXPERIENCE";
  const { policy } = await request(OVERVIEW, { policy: chosen.name, ofSteps }, signal);
  const { total, episodes } = policy.summary;
  fill("summary", ofSteps ? `${counted(total, "step")}, ${counted(episodes, "episode")}` : counted(total, "lesson"));
  if (ofSteps) showReport(policy.analysis);
  // Where an episode starts makes the best first picture. Very long ones are not worth loading for it.
  const isShort = episodes && total <= 500 * episodes;
  const newest = isShort && (await request(NEWEST_EPISODE, { policy: chosen.name }, signal).catch(() => null));
  signal.throwIfAborted();
  const steps = [newest?.policy?.episodes.nodes[0]?.steps[0], ...policy.rewards.nodes].filter(Boolean);
  const distinct = new Map(steps.map(({ text, key }) => [key ?? text, { text: text || key, key }]));
  return { ...chosen, examples: [...distinct.values()].slice(0, 6) };
}

function ask() {
  const typed = byId("situation").value;
  const isUnchanged = typed === (shown.text ?? shown.key);
  const horizon = byId("horizon").value;
  go({ ...shown, horizon, ...(!isUnchanged && { text: typed.trim(), key: null }) });
}

byId("question").onsubmit = (event) => {
  event.preventDefault();
  overview = null; // So that the summary and the report are brought up to date too.
  ask();
};
byId("situation").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  byId("question").requestSubmit();
};
byId("horizon").onchange = ask;
byId("policy").onchange = ({ target }) => go({ policy: target.value, horizon: shown.horizon });
addEventListener("popstate", refresh);
refresh();
