// The first screen: what is stored, where the agent loses, and whether the memory helps.

import { SELECTED, SELECTION, go, hashOf, link, screen, selection, toEpisodes } from "./address.js";
import { request } from "./api.js";
import { exampleLinks } from "./ask.js";
import { intervals, line } from "./charts.js";
import { byId, card, counted, element, figure, fill, more, prose, remark, shortened, signed } from "./display.js";
import { correctionsCard, errorsCard, habitsCard } from "./findings.js";
import { ANALYSIS, trust } from "./trust.js";

const GROUPS_AT_FIRST = 8;
// The report lists no more errors than this.
const MOST_ERRORS = 10;
const MOST_CORRECTIONS = 20;
const TALLY = "episodes rated value: meanReward low high";
const EVIDENCE = "description episodes examples key";
const REPORT = `
  query (${SELECTION}, $by: String) {
    policy(name: $policy) { ${ANALYSIS} }
    report(${SELECTED}, by: $by) {
      ${TALLY} success period habitsSummary correctionsSummary contextItems repeats { summary }
      periods { ${TALLY} start end }
      groups { ${TALLY} item: value label }
      habits { ${EVIDENCE} cost instead action state }
      errors { ${EVIDENCE} count recovered turns fix }
      lift { value low high verdict summary warning advised { ${TALLY} key } heldOut { ${TALLY} key } }
    }
    corrections(${SELECTED}, limit: ${MOST_CORRECTIONS}) { text episodes examples context }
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
  const { report, corrections, policy: stored } = await request(REPORT, { ...selection(address), by: address.by }, signal);
  const wasComparing = document.activeElement.id === "by";
  const column = (...cards) => element("div", { className: "column" }, cards);
  const [errors, corrected] = policy.isChat ? [errorsCard(report), correctionsCard(corrections, report, policy)] : [];
  const questions = policy.examples.length > 0 && card("Questions to try", exampleLinks(policy.examples.slice(0, 4)));
  const columns = report.rated
    ? [column(habitsCard(report, policy), errors, corrected), column(ratings(report, address), policy.isChat && lift(report.lift), trust(stored.analysis), questions)]
    : [column(errors ?? questions), column(howToRate(policy), corrected, errors && questions)];
  const none = card("No episodes", remark(policy.episodes ? "None matches the filters above." : prose("This policy has none yet. `graphmem import FILE` stores a log.")));
  fill("overview", report.episodes ? [headlines(report, corrections, policy), element("div", { className: "columns" }, columns)] : none);
  return wasComparing ? () => byId("by")?.focus() : null;
}

function headlines({ episodes, rated, value, low, high, habits, errors, lift }, corrections, policy) {
  const tile = (name, shown, note) =>
    element("div", { className: "card tile" }, element("h2", {}, name), element("b", {}, shown), remark(note));
  const lost = habits.length ? habits[0].cost * habits[0].episodes : 0;
  const turns = errors.reduce((sum, error) => sum + error.turns, 0);
  const atLeast = ({ length }, most) => `${length}${length === most ? "+" : ""}`;
  const ofRatings = () => [
    tile("Mean rating", figure(value), `95% interval: ${figure(low)} to ${figure(high)}`),
    tile("Costly habits", String(habits.length), lost ? `The worst takes ${figure(lost / episodes)} off the mean` : "None was found"),
    policy.isChat && tile("Lift from advice", lift?.heldOut.rated ? signed(lift.value) : "–", VERDICTS[lift?.verdict] ?? "not measured"),
  ];
  const ofErrors = () => [
    tile("Recurring errors", atLeast(errors, MOST_ERRORS), "that came in several chats"),
    tile("Turns lost", turns.toLocaleString("en"), "to the errors below"),
    tile("Corrections", atLeast(corrections, MOST_CORRECTIONS), "that still stand"),
  ];
  return element(
    "div",
    { className: "tiles" },
    tile(policy.isChat && !policy.isMixed ? "Chats" : "Episodes", link(screen("episodes"), episodes.toLocaleString("en")), `${rated ? rated.toLocaleString("en") : "None"} rated`),
    rated ? ofRatings() : policy.isChat && ofErrors(),
  );
}

function howToRate({ name, isChat }) {
  // In single quotes a shell takes any name as text.
  const policy = `--policy ${/^[\w.-]+$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`}`;
  const way = (what, how) => [element("p", {}, what), element("pre", {}, how)];
  return card(
    "Nothing is rated yet",
    element("p", {}, isChat && "Errors, fixes and corrections need no ratings. ", "With ratings, graphmem finds costly habits, and advises by how similar runs ended."),
    way("Rate one episode by its id, with 1 for a success and 0 for a failure:", `graphmem finish --episode ID --reward 1 ${policy}`),
    way("Or many, from a table with the columns episode and rating:", `graphmem import --rewards ratings.csv ${policy}`),
    way("Or in your agent's code, as a run ends:", "policy.episode(id).finish(1.0)"),
  );
}

function ratings({ success, period, periods, groups, contextItems }, address) {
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
        : "There is no trend yet: the rated episodes all began within an hour. A log with no times is dated by its import.",
    ),
    remark(prose(`An episode rated ${figure(success)} or more counts as succeeded, and any other as failed. \`configure(success=)\` sets that.`)),
    items.length > 0 && element("label", {}, "Compare by ", choice),
    more(rows, GROUPS_AT_FIRST, (some) => intervals(some, { ends })),
  );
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
