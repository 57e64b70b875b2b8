// The column beside the graph: advice, the plan and the policy's report.

import { counted, element, figure, fill, percent, shortened, signed } from "./display.js";

const ADVICE_SHOWN = 12;
const STOPS = {
  END: "It ends the episode.",
  DEAD_END: "It stops at a state where nobody has acted.",
  LOOP: "It then comes back to an earlier state.",
  LIMIT: "It goes on from there.",
};

const heading = (text) => element("h2", {}, text);
const remark = (...texts) => element("p", { className: "muted" }, ...texts);

export function showMessage(title, text, examples = [], walkTo = null) {
  const example = (state) =>
    element("button", { className: "example", onclick: () => walkTo(state) }, shortened(state.text, 160));
  fill("advice", heading(title), element("p", {}, text), examples.map(example));
  fill("plan");
}

export function showAdvice(advice, colour) {
  const hidden = advice.length - ADVICE_SHOWN;
  fill(
    "advice",
    heading("Advice, best first"),
    element("ol", {}, advice.slice(0, ADVICE_SHOWN).map((one) => choice(one, colour))),
    hidden > 0 && remark(`And ${counted(hidden, "more action")}.`),
    remark(
      "The coloured value assumes the best actions afterwards. Earned is what the log really got. ",
      advice.some((one, i) => i && one.value > advice[i - 1].value) &&
        "The order also weighs how close and how sure the evidence is.",
    ),
  );
}

function choice(advice, colour) {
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
      `Reward ${signed(advice.meanReward)} at once · ${record}`,
      advice.episodes === 1 && element("span", { className: "warning" }, " · may be luck"),
    ),
    element(
      "details",
      {},
      element("summary", {}, `Tried ${counted(advice.count, "time")} ${source}`),
      element("ul", {}, advice.evidence.map((node) => evidence(node, advice.exact))),
    ),
  );
}

function evidence(node, isHere) {
  const facts = [
    `reward ${signed(node.reward + (node.finalReward ?? 0))}`,
    node.episode && `episode ${shortened(node.episode, 40)}`,
    !isHere && `in “${shortened(node.state, 160)}”`,
  ];
  const details = [node.outcome, node.context?.reply, node.context?.arguments]
    .filter(Boolean)
    .map((detail) => shortened(typeof detail === "string" ? detail : JSON.stringify(detail), 240));
  return element(
    "li",
    {},
    details.map((detail) => element("p", {}, detail)),
    remark(facts.filter(Boolean).join(" · ")),
  );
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
  fill("plan");
}

export function showPlan(plan, walkTo) {
  if (!plan) return fill("plan");
  const step = ({ action, state }) =>
    element(
      "li",
      {},
      element("b", {}, shortened(action, 120)),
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

export function showReport(analysis) {
  const title = heading("Can I trust this?");
  if (!analysis) {
    const command = element("code", {}, "graphmem analyze");
    return fill("report", title, remark("This policy has no report yet. ", command, " tests it on its own log."));
  }
  const [first, ...rest] = analysis.findings;
  fill(
    "report",
    title,
    element("p", { className: analysis.signal === false ? "warning" : "" }, first),
    analysis.outdated && element("p", { className: "warning" }, "The policy has changed much since this report."),
    element(
      "details",
      {},
      element("summary", { className: "muted" }, "The whole report"),
      comparisons(analysis),
      rest.map((finding) => element("p", {}, finding)),
    ),
  );
}

function comparisons({ agreement, separation }) {
  const cell = ({ value, low, high }) =>
    element("td", {}, percent(value), element("small", { className: "muted" }, `${percent(low)}–${percent(high)}`));
  const row = (name, { graphmem, commonestAction, nearestState }) =>
    element("tr", {}, element("th", { scope: "row" }, name), [graphmem, commonestAction, nearestState].map(cell));
  const columns = ["On held-out episodes", "graphmem", "Commonest action", "Nearest state"];
  return (agreement || separation) && element(
    "table",
    {},
    element("tr", {}, columns.map((name) => element("th", { scope: "col" }, name))),
    agreement && row("Agrees with better episodes", agreement),
    separation && row("Tells better from worse", separation),
  );
}
