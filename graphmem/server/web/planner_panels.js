// The column beside a planner's graph. `links` give the address of a state, and of the episodes `behind` an action.

import { link, toEpisode } from "./address.js";
import { asText, counted, element, figure, more, percent, prose, remark, shortened, signed } from "./display.js";

const STOPS = {
  END: "It ends the episode.",
  DEAD_END: "It stops at a state where nobody has acted.",
  LOOP: "It then comes back to an earlier state.",
  LIMIT: "It goes on from there.",
  GOAL: "It reaches the goal.",
};
const DOWNSIDE = "The downside is the mean of the worst tenth of what to expect.";

const panel = (id, title, ...children) => element("section", { id }, element("h2", {}, title), ...children);
const stateLink = (state, links) => Object.assign(link(links.stateAddress(state), shortened(state.text, 120)), { className: "state muted" });
const listed = (items, first) => more(items, first, (some) => element("ol", {}, some));

export function advicePanel({ advice, whyNoPlan }, colour, links, goal) {
  if (!advice.length) return panel("advice", "No advice", element("p", {}, prose((!goal && whyNoPlan) || "No action that is allowed was tried here.")));
  return panel(
    "advice",
    goal ? "Advice without the goal, best first" : "Advice, best first",
    listed(advice.slice(0, 50).map((one) => choice(one, colour, links)), 8),
    advice.length > 50 && remark(`And ${counted(advice.length - 50, "more action")}.`),
    remark(
      `The coloured value assumes the best actions afterwards. Earned is what the log really got. ${DOWNSIDE} `,
      advice.some((one, i) => i && one.value > advice[i - 1].value) && "The order also weighs how close and how sure the evidence is.",
    ),
  );
}

function choice(advice, colour, links) {
  const isVisible = advice.stdError > Math.abs(advice.value) / 1000;
  const error = isVisible && advice.episodes > 1 ? ` ± ${figure(advice.stdError)}` : "";
  const value = element("span", { className: "value", title: "Value" }, figure(advice.value) + error);
  value.style.background = colour(advice.value);
  const title = element("div", { className: "title" }, element("h3", {}, shortened(advice.action, 200)), value);
  if (advice.count === 0) {
    return element("li", { className: "choice" }, title, remark("A guess: no similar state tried it."));
  }
  const source = advice.exact ? "in this state" : `in similar states (similarity ${advice.similarity.toFixed(2)})`;
  const episodes = counted(advice.episodes, "episode");
  const record =
    advice.earned === null ? `tried in ${episodes} with no end on record` : `earned ${figure(advice.earned)} in ${episodes}`;
  return element(
    "li",
    { className: "choice" },
    title,
    element(
      "p",
      {},
      `Reward ${signed(advice.meanReward)} at once · `,
      advice.downside !== null && `downside ${figure(advice.downside)} · `,
      link(links.behind(advice.action), record),
      advice.episodes === 1 && element("span", { className: "warning" }, " · may be luck"),
    ),
    evidenceOf(advice, `Tried ${counted(advice.count, "time")} ${source}`),
  );
}

function evidenceOf({ evidence, exact }, title) {
  const step = ({ reward, finalReward, episode, index, state, outcome, context }) =>
    element(
      "li",
      {},
      [outcome, context?.reply, context?.arguments].filter(Boolean).map((detail) => element("p", {}, shortened(asText(detail), 240))),
      remark(
        `reward ${signed(reward + (finalReward ?? 0))} at that step`,
        episode && [" · ", link(toEpisode(episode, index), `episode ${shortened(episode, 40)}`)],
        !exact && ` · in “${shortened(state, 160)}”`,
      ),
    );
  return element("details", {}, element("summary", {}, title), element("ul", {}, evidence.map(step)));
}

export function planPanel({ plan, whyNoPlan }, links, goal) {
  if (!plan) return goal && panel("plan", "No route to the goal", element("p", {}, prose(whyNoPlan)));
  const step = ({ action, state }) => element("li", {}, element("b", {}, link(links.behind(action, state), shortened(action, 120))), stateLink(state, links));
  const arrival = plan.stopReason === "GOAL" && plan.steps.at(-1)?.nextState;
  if (!plan.steps.length) return panel("plan", "Route to the goal", element("p", {}, "This state is the goal already."));
  return panel(
    "plan",
    goal ? "Route to the goal" : "Best plan",
    element("ol", {}, plan.steps.map(step)),
    element("p", {}, arrival ? ["It arrives at ", stateLink(arrival, links), "."] : STOPS[plan.stopReason]),
    element("p", {}, `Value ${figure(plan.value)}`, plan.downside !== null && ` · downside ${figure(plan.downside)}`),
    remark(
      `The chance of ${goal ? "arriving" : "this very path"} is ${percent(plan.probability)}, `,
      `and the rarest step was seen ${counted(plan.support, "time")}.`,
    ),
  );
}

export function arrivalsPanel(arrivals, links) {
  const arrival = ({ action, state, probability, count }) =>
    element(
      "li",
      {},
      element("div", { className: "title" }, element("b", {}, shortened(action, 120)), element("span", { className: "muted share" }, `${counted(count, "time")} · ${percent(probability)}`)),
      "from ",
      stateLink(state, links),
    );
  return panel(
    "arrivals",
    "Moves that lead here",
    listed(arrivals.map(arrival), 5),
    remark(arrivals.length ? "The commonest come first, each with its share of the arrivals." : "No recorded move leads here."),
  );
}
