// The overview's lists: costly habits, recurring errors with their fixes, and users' corrections.

import { link, toEpisode, toEpisodes } from "./address.js";
import { card, contextOf, counted, element, longText, more, prose, remark, shortened, signed } from "./display.js";
import { draftOf } from "./rules.js";

const SHOWN_AT_FIRST = 4;

const listed = (items) => more(items, SHOWN_AT_FIRST, (some) => element("ol", {}, some));
const toRead = (examples, having) => examples.slice(0, 3).map((id) => link({ ...toEpisode(id), having }, shortened(id, 24)));

function finding({ description, episodes, examples, key }, badge, details, extra) {
  return element(
    "li",
    { className: "finding" },
    element("div", { className: "title" }, element("h3", {}, prose(description)), element("span", { className: "badge failed" }, badge)),
    details,
    element(
      "p",
      { className: "links" },
      link(toEpisodes(description, { having: key }), `All ${counted(episodes, "episode")}`),
      examples.length > 0 && element("span", { className: "muted" }, "or read"),
      toRead(examples, key),
      extra,
    ),
  );
}

export function habitsCard({ habits, habitsSummary }, policy) {
  const caution = habits.length && policy.isChat ? " They are associations, not causes." : "";
  function item(habit) {
    const draft = Object.assign(link(draftOf(habit, policy), "Draft a rule"), { className: "action" });
    return finding(habit, `${signed(-habit.cost)} each`, habit.instead && element("p", {}, prose(habit.instead)), draft);
  }
  return card("Costly habits", remark(prose(habitsSummary + caution)), listed(habits.map(item)));
}

export function errorsCard({ errors, repeats }) {
  function item(error) {
    const past = `${error.recovered || "None"} of ${error.episodes} episodes got past it.`;
    const badge = `${counted(error.count, "time")}, ${counted(error.turns, "turn")} lost`;
    return finding(error, badge, error.fix ? element("p", { className: "fix" }, `${past} `, prose(error.fix)) : remark(`${past} No fix is known yet.`));
  }
  return card("Recurring errors, and their fixes", errors.length ? repeats && remark(repeats.summary) : remark("No error came in more than one episode."), listed(errors.map(item)));
}

export function correctionsCard(corrections, { correctionsSummary }, { settings }) {
  const item = (correction) =>
    element(
      "li",
      { className: "finding" },
      longText(`“${correction.text}”`, "", 300),
      remark([`Said in ${counted(correction.episodes, "episode")}`, ...contextOf(correction)].join(" · ")),
      element("p", { className: "links" }, toRead(correction.examples)),
    );
  const why = correctionsSummary
    ? `None stands. A correction is kept only where its chat's context names a \`${settings.userKey}\`, and until that user takes it back.`
    : "No user has told the agent to do something differently from then on.";
  return card(
    "Users' corrections",
    remark(corrections.length ? "The agent is reminded of each, for that user in that project. The latest come first." : prose(why)),
    listed(corrections.map(item)),
  );
}
