// The column beside the graph: advice, the plan and the judgement.

import { link, toEpisode } from "./address.js";
import { counted, element, figure, fill, more, percent, prose, remark, shortened, signed } from "./display.js";

const ADVICE_SHOWN = 12;
const STOPS = {
  END: "It ends the episode.",
  DEAD_END: "It stops at a state where nobody has acted.",
  LOOP: "It then comes back to an earlier state.",
  LIMIT: "It goes on from there.",
};

const heading = (text) => element("h2", {}, text);

export function showMessage(title, text, examples = [], walkTo = null) {
  const example = (state) =>
    element("button", { className: "example", onclick: () => walkTo(state) }, shortened(state.text, 160));
  fill("advice", heading(title), element("p", {}, text), examples.map(example));
}

/** `behind` gives the address of the episodes behind an action. */
export function showAdvice(advice, colour, behind) {
  const hidden = advice.length - ADVICE_SHOWN;
  fill(
    "advice",
    heading("Advice, best first"),
    element("ol", {}, advice.slice(0, ADVICE_SHOWN).map((one) => choice(one, colour, behind))),
    hidden > 0 && remark(`And ${counted(hidden, "more action")}.`),
    remark(
      "The coloured value assumes the best actions afterwards. Earned is what the log really got. ",
      advice.some((one, i) => i && one.value > advice[i - 1].value) &&
        "The order also weighs how close and how sure the evidence is.",
    ),
  );
}

function choice(advice, colour, behind) {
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
      link(behind(advice.action), record),
      advice.episodes === 1 && element("span", { className: "warning" }, " · may be luck"),
    ),
    evidenceOf(advice, `Tried ${counted(advice.count, "time")} ${source}`),
  );
}

/** In a chat, actions are ordered by the votes of like turns, and their values say little. */
export function showPrecedents(advice, behind) {
  function precedent(one) {
    const name = one.action === "respond" ? "Reply to the user" : shortened(one.action, 200);
    const tally = one.worked !== null && `worked in ${one.worked} of ${counted(one.worked + one.failed, "like run")}`;
    const badge = element("span", { className: "badge" }, tally || (one.count ? "no like run is rated" : "a guess"));
    return element(
      "li",
      { className: "choice" },
      element("div", { className: "title" }, element("h3", {}, name), badge),
      tally && element("p", {}, `Rating to expect if the best known calls follow: ${figure(one.value)}`),
      one.count > 0 && element("p", {}, link(behind(one.action), "The runs that did so")),
      one.count > 0 && evidenceOf(one, "The nearest of their turns"),
    );
  }
  fill(
    "advice",
    heading("What to do next, by how like runs ended"),
    more(advice.map(precedent), 3, (some) => element("ol", {}, some)),
    remark("What like runs usually did comes first, unless another call did better by more than chance."),
  );
}

function evidenceOf({ evidence, exact }, title) {
  function step({ reward, finalReward, episode, index, state, outcome, context }) {
    const details = [outcome, context?.reply, context?.arguments]
      .filter(Boolean)
      .map((detail) => shortened(typeof detail === "string" ? detail : JSON.stringify(detail), 240));
    return element(
      "li",
      {},
      details.map((detail) => element("p", {}, detail)),
      remark(
        `reward ${signed(reward + (finalReward ?? 0))}`,
        episode && [" · ", link(toEpisode(episode, index), `episode ${shortened(episode, 40)}`)],
        !exact && ` · in “${shortened(state, 160)}”`,
      ),
    );
  }
  return element("details", {}, element("summary", {}, title), element("ul", {}, evidence.map(step)));
}

export function showLessons(lessons) {
  const lesson = ({ intent, experience, q, uses, similarity }) =>
    element(
      "li",
      { className: "choice" },
      element("div", {}, shortened(experience, 600)),
      element("p", {}, `Utility ${figure(q)} after ${counted(uses, "feedback")} · similarity ${similarity.toFixed(2)}`),
      remark(`From “${shortened(intent, 160)}”`),
    );
  fill("advice", heading("Lessons, best first"), element("ol", {}, lessons.map(lesson)));
}

export function showPlan(plan, walkTo, behind) {
  if (!plan) return fill("plan");
  const step = ({ action, state }) =>
    element(
      "li",
      {},
      element("b", {}, link(behind(action, { state: state.text, key: state.key }), shortened(action, 120))),
      element("button", { className: "link muted", onclick: () => walkTo(state) }, shortened(state.text, 120)),
    );
  fill(
    "plan",
    heading("Best plan"),
    element("ol", {}, plan.steps.map(step)),
    remark(
      `${STOPS[plan.stopReason]} The chance of this very path is ${percent(plan.probability)}, `,
      `and its rarest step was seen ${counted(plan.support, "time")}.`,
    ),
  );
}

export function showJudgement(judgement) {
  if (!judgement) return;
  const { value, usual, reasons, reliable, similar } = judgement;
  const like = ({ episode, rating }) => link(toEpisode(episode), `${shortened(episode, 24)} (${figure(rating)})`);
  fill(
    "judgement",
    heading("The rating to expect"),
    element("p", {}, element("b", {}, figure(value)), `, where ${figure(usual)} is usual for this request.`),
    !reliable && element("p", { className: "warning" }, "The judge has not beaten chance on this log, so do not lean on it."),
    element("ul", {}, reasons.map((reason) => element("li", {}, prose(reason)))),
    element("p", { className: "links" }, element("span", { className: "muted" }, "Like runs:"), similar.map(like)),
  );
}
