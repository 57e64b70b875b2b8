// Advice on a situation, on a chat, or from lessons.

import { current, go, link, toEpisodes } from "./address.js";
import { request } from "./api.js";
import { byId, colourScale, counted, element, fill, shortened } from "./display.js";
import { episodeList, findEpisodes } from "./episodes.js";
import { Graph } from "./graph.js";
import { ADVICE, loadAnswer } from "./neighbourhood.js";
import { showAdvice, showJudgement, showLessons, showMessage, showPlan, showPrecedents } from "./panels.js";
import { askedOf } from "./question.js";

const LESSONS = `
  query ($policy: String!, $text: String!) {
    experiences(policy: $policy, intent: $text, topKQ: 10) { intent experience q uses similarity }
  }`;
const CHAT = `
  query ($policy: String!, $state: String, $messages: JSON, $chat: JSON!, $isWhole: Boolean!) {
    advice: rankActions(policy: $policy, state: $state, messages: $messages) { worked failed ${ADVICE} }
    judge(policy: $policy, messages: $chat) @include(if: $isWhole) { value usual reasons reliable similar { episode rating } }
  }`;

let graph = null;
// The question on display, with its defaults filled in.
let shown = {};

const walkTo = ({ text, key }) => go({ ...shown, state: text, key });

export async function showAsk(address, policy, signal) {
  const { text, key } = address.state || address.key ? { text: address.state, key: address.key } : (policy.examples[0] ?? {});
  shown = { ...address, view: "ask", state: text, key };
  byId("situation").value = text ?? key ?? "";
  const isLessons = policy.kind === "EXPERIENCE";
  const asked = (text || key) && !isLessons ? askedOf(shown, policy) : {};
  const isChat = Boolean(asked.messages) || (policy.isChat && !key);
  showHorizon(Number(address.horizon) || "", isChat || isLessons);
  [byId("around").hidden, byId("precedents").hidden] = [isChat, !isChat];
  graph ??= new Graph(walkTo);
  const clear = () => [graph.clear(), ...["judgement", "plan", "precedents"].map((id) => fill(id))];
  const showNothing = () => showMessage("No advice", "Nothing like this has been acted on. These have:", policy.examples, walkTo);
  const behind = (action, question = shown) => {
    const about = `Behind “${shortened(action, 40)}” at “${shortened(question.state ?? question.key, 40)}”`;
    const unfiltered = { days: null, since: null, until: null, context: null };
    return toEpisodes(about, { ...unfiltered, state: question.state, key: question.key, horizon: shown.horizon, action });
  };

  if (!text && !key) {
    clear();
    return showMessage("Nothing here yet", "This policy has no steps.");
  }
  if (isLessons) {
    const { experiences } = await request(LESSONS, { policy: policy.name, text }, signal);
    clear();
    return experiences.length ? showLessons(experiences) : showNothing();
  }
  if (isChat) {
    const variables = { policy: policy.name, ...asked, chat: asked.messages ?? [], isWhole: Boolean(asked.messages) };
    const { advice, judge } = await request(CHAT, variables, signal);
    const address = advice.length && { ...behind(advice[0].action), policy: policy.name };
    const found = address && (await findEpisodes(address, policy, 8, signal));
    clear();
    showJudgement(judge);
    if (!found) return showNothing();
    showPrecedents(advice, behind);
    const all = found.total > found.episodes.length && element("p", {}, link(address, `All ${counted(found.total, "episode")}`));
    return fill("precedents", element("h2", {}, "Runs behind the first advice"), episodeList(found.episodes), all);
  }
  const answer = await loadAnswer({ policy: policy.name, text, key, horizon: asked.horizon }, signal);
  const states = [answer.start, ...answer.moves.flatMap((move) => [move.state, move.nextState])];
  const scale = colourScale([...states, ...answer.advice].filter(Boolean).map(({ value }) => value));
  clear();
  graph.draw(answer, scale);
  if (!answer.advice.length) return showNothing();
  showAdvice(answer.advice, scale.colour, behind);
  showPlan(answer.plan, walkTo, behind);
}

function showHorizon(horizon, isHidden) {
  const [select, value] = [byId("horizon"), String(horizon)];
  if (![...select.options].some((option) => option.value === value)) {
    select.append(element("option", { value }, counted(horizon, "step")));
  }
  select.value = value;
  byId("looking").hidden = isHidden;
}

function ask() {
  const typed = byId("situation").value;
  const isUnchanged = typed === (shown.state ?? shown.key);
  const question = isUnchanged ? shown : { state: typed.trim(), key: null };
  go({ ...current(), view: "ask", state: question.state, key: question.key, horizon: byId("horizon").value });
}

byId("question").onsubmit = (event) => {
  event.preventDefault();
  ask();
};
byId("situation").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  byId("question").requestSubmit();
};
byId("horizon").onchange = ask;
