// The first screen: what is stored, where the agent loses, and whether the memory helps.

import { SELECTED, SELECTION, go, hashOf, link, screen, selection, toEpisode, toEpisodes } from "./address.js";
import { request } from "./api.js";
import { intervals, line } from "./charts.js";
import { byId, card, counted, element, figure, fill, more, prose, remark, shortened, signed } from "./display.js";
import { ANALYSIS, trust } from "./trust.js";

const SHOWN_AT_FIRST = { findings: 4, groups: 8 };
const TALLY = "episodes rated value: meanReward low high";
const EVIDENCE = "description episodes examples key";
const REPORT = `
  query (${SELECTION}, $by: String) {
    policy(name: $policy) { ${ANALYSIS} }
    report(${SELECTED}, by: $by) {
      ${TALLY} period habitsSummary contextItems
      periods { ${TALLY} start end }
      groups { ${TALLY} item: value label }
      habits { ${EVIDENCE} cost instead }
      errors { ${EVIDENCE} count recovered fix }
      lift { value low high verdict summary warning advised { ${TALLY} key } heldOut { ${TALLY} key } }
    }
  }`;
const VERDICTS = { HELPS: "helps", HURTS: "hurts", TOO_EARLY: "too early to tell" };
const PERIODS = {
  HOUR: { hour: "2-digit", minute: "2-digit", hourCycle: "h23" },
  DAY: { month: "short", day: "numeric" },
  WEEK: { month: "short", day: "numeric", year: "numeric" },
  MONTH: { month: "short", year: "numeric" },
  YEAR: { year: "numeric" },
};

export async function showOverview(address, policy, signal) {
  const { report, policy: stored } = await request(REPORT, { ...selection(address), by: address.by }, signal);
  const hadFocus = document.activeElement.id === "by";
  const column = (...cards) => element("div", { className: "column" }, cards);
  fill(
    "overview",
    headlines(report, policy),
    column(habits(report, policy), policy.isChat && errors(report), questions(policy)),
    column(ratings(report, address), policy.isChat && lift(report.lift), trust(stored.analysis)),
  );
  if (hadFocus) byId("by")?.focus();
}

function headlines({ episodes, rated, value, low, high, habits, lift }, policy) {
  const tile = (name, shown, note) =>
    element("div", { className: "card tile" }, element("h2", {}, name), element("b", {}, shown), remark(note));
  const lost = habits.length ? habits[0].cost * habits[0].episodes : 0;
  return element(
    "div",
    { className: "tiles" },
    tile(policy.isChat ? "Chats" : "Episodes", link(screen("episodes"), episodes.toLocaleString("en")), `${rated.toLocaleString("en")} rated`),
    tile("Mean rating", rated ? figure(value) : "none", rated ? `${figure(low)} to ${figure(high)}` : "Nothing is rated"),
    tile("Costly habits", String(habits.length), lost ? `The worst takes ${figure(lost / episodes)} off the mean` : "None stands out"),
    policy.isChat && tile("Lift from advice", lift?.heldOut.rated ? signed(lift.value) : "–", VERDICTS[lift?.verdict] ?? "not measured"),
  );
}

function ratings({ period, periods, groups, contextItems }, address) {
  const name = (time) => new Date(time).toLocaleString("en", { timeZone: "UTC", ...PERIODS[period] });
  const points = periods.filter(({ rated }) => rated).map((each) => ({
    ...each,
    x: Date.parse(each.start),
    name: name(each.start),
    title: `${name(each.start)}: ${figure(each.value)} (${figure(each.low)} to ${figure(each.high)}), ${counted(each.episodes, "episode")}`,
    href: hashOf(screen("episodes", { days: null, since: each.start, until: each.end })),
  }));
  const items = [...new Set([...contextItems, address.by].filter(Boolean))];
  const choice = element(
    "select",
    { id: "by", onchange: ({ target }) => go({ ...address, by: target.value }) },
    element("option", { value: "" }, "nothing"),
    items.map((item) => element("option", { value: item, selected: item === address.by }, shortened(item, 40))),
  );
  // Those that are surely rated lowest come first.
  const rows = groups.slice(0, 100).sort((a, b) => (a.high ?? Infinity) - (b.high ?? Infinity) || 0).map((group) => {
    const context = JSON.stringify({ ...selection(address).context, [address.by]: group.item });
    const label = shortened(typeof group.item === "string" ? group.item : group.label, 60);
    return { ...group, name: group.item === null ? label : link(screen("episodes", { context }), label), note: counted(group.episodes, "episode") };
  });
  const ends = rows.filter(({ rated }) => rated).flatMap(({ low, high }) => [low, high]);
  return card(
    "Mean rating over time",
    points.length > 1 && line(points, { height: 150, label: "The mean rating over time" }),
    remark(
      points.length > 1
        ? `By ${period.toLowerCase()}, in UTC, with 95% intervals. Click a point for its episodes.`
        : `There is no trend yet: ${points.length ? "the rated episodes all began within an hour. A log with no times is dated by its import" : "nothing is rated"}.`,
    ),
    items.length > 0 && element("label", {}, "Compare by ", choice),
    more(rows, SHOWN_AT_FIRST.groups, (some) => intervals(some, { ends })),
  );
}

function finding({ description, episodes, examples, key }, badge, ...sentences) {
  const reading = examples.slice(0, 3).map((id) => link({ ...toEpisode(id), having: key }, shortened(id, 24)));
  return element(
    "li",
    { className: "finding" },
    element("div", { className: "title" }, element("h3", {}, prose(description)), element("span", { className: "badge failed" }, badge)),
    element("p", {}, prose(sentences.filter(Boolean).join(" "))),
    element(
      "p",
      { className: "links" },
      link(toEpisodes(description, { having: key }), `All ${counted(episodes, "episode")}`),
      reading.length > 0 && element("span", { className: "muted" }, "or read"),
      reading,
    ),
  );
}

const listed = (items) => more(items, SHOWN_AT_FIRST.findings, (some) => element("ol", {}, some));

function habits({ habits, habitsSummary }, policy) {
  const caution = habits.length && policy.isChat ? " They are associations, not causes." : "";
  const items = habits.map((habit) => finding(habit, `${signed(-habit.cost)} each`, habit.instead));
  return card("Costly habits", remark(prose(habitsSummary + caution)), listed(items));
}

function errors({ errors }) {
  const items = errors.map((error) =>
    finding(error, `${error.count.toLocaleString("en")} times`, `${error.recovered || "None"} of ${error.episodes} episodes got past it.`, error.fix),
  );
  return card("Recurring errors", !errors.length && remark("No error came in more than one episode."), listed(items));
}

function lift(found) {
  const title = "Does the advice help?";
  if (!found) {
    const how = "That is not being measured. `configure(holdout=0.1)` leaves a tenth of the episodes unadvised, to compare with.";
    return card(title, remark(prose(how)));
  }
  const arm = (name, tally, isPlain) =>
    ({ ...tally, name: link(toEpisodes(name, { having: tally.key }), name), isPlain, note: counted(tally.episodes, "episode") });
  return card(
    title,
    element("p", {}, found.summary),
    found.warning && element("p", { className: "warning" }, found.warning),
    intervals([arm("Advised", found.advised), arm("Held out", found.heldOut, true)]),
  );
}

function questions({ examples }) {
  const question = ({ text, key }) =>
    Object.assign(link(screen("ask", { state: text, key }), shortened(text, 160)), { className: "example" });
  return examples.length > 0 && card("Questions to try", examples.slice(0, 4).map(question));
}
