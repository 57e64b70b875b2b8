// A policy's lessons, each with its status, its lift and the episodes that it was learned from.

import { current, go, link } from "./address.js";
import { request } from "./api.js";
import { interval, scaleOf } from "./charts.js";
import { card, contextOf, counted, element, figure, fill, longText, more, prose, remark, shortened, signed, writeButton } from "./display.js";

const PAGE = 30;
const MOST_SOURCES = 60;
export const LESSON = "id intent experience q uses similarity context sources learnedFrom status lift { value low high }";
const LESSONS = `
  query ($policy: String!, $status: LessonStatus, $after: String) {
    lessons(policy: $policy, status: $status, after: $after, limit: ${PAGE + 1}) { ${LESSON} }
  }`;
const LEARN = "mutation ($policy: String!) { learn(policy: $policy) { id } }";
const STATUSES = { PROVEN: ["proven", "succeeded"], TRIAL: ["on trial", ""], RETIRED: ["retired", "failed"] };
const LEGEND =
  "A lesson is on trial until it is proven to help, or is retired as harmful or useless. Its lift is how much higher the chats " +
  "that were shown it were rated than those from which it was withheld, with a 95% interval.";

export async function showLessons(address, policy, signal) {
  const { lessons } = await request(LESSONS, { policy: policy.name, status: address.status, after: address.after }, signal);
  const page = lessons.slice(0, PAGE);
  if (!page.length) return fill("lessons", address.status || address.after ? element("h2", {}, "No lesson matches") : none(policy));
  const isUnused = policy.kind === "STEPS" && !policy.settings.lessons && page.some(({ status, lift }) => status === "TRIAL" && !lift);
  fill(
    "lessons",
    element("h2", {}, "Lessons, in the order written"),
    remark(LEGEND),
    isUnused && element("p", { className: "notice" }, prose('Lessons on trial are not shown to this agent by default. `configure(lessons="experience")` starts their trial.')),
    lessonList(page),
    element(
      "p",
      { className: "links" },
      address.after && link({ ...address, after: null }, "← The first lessons"),
      lessons.length > PAGE && link({ ...address, after: page.at(-1).id }, "Later lessons →"),
    ),
  );
}

function none({ name, kind, mayWrite }) {
  async function learn() {
    const written = (await request(LEARN, { policy: name })).learn;
    if (written.length) return go(current());
    return "There is nothing to learn yet: no call tells good chats from bad ones, and no error has a fix that recurs.";
  }
  return card(
    "No lessons yet",
    element("p", {}, prose("`graphmem learn` writes lessons from fixes, from users' corrections, and from how good and bad chats differ.")),
    mayWrite && kind === "STEPS" && writeButton("Learn now", learn),
  );
}

export function lessonList(lessons) {
  const scale = scaleOf([0, ...lessons.flatMap(({ lift }) => (lift ? [lift.low, lift.high] : []))]);
  return element("ol", {}, lessons.map((lesson) => item(lesson, scale)));
}

function item({ intent, experience, q, uses, similarity, context, sources, learnedFrom, status, lift }, scale) {
  const [name, look] = STATUSES[status];
  const measured = lift
    ? [element("span", {}, `Lift ${signed(lift.value)} (${signed(lift.low)} to ${signed(lift.high)})`), interval(lift, scale, { zero: true })]
    : element("span", { className: "muted" }, status === "PROVEN" ? "It is proven by its counts, and is never withheld." : "No lift is measured yet.");
  const source = (id) => link({ policy: learnedFrom, view: "episode", id }, shortened(id, 24));
  const facts = [`Utility ${figure(q)} after ${counted(uses, "feedback")}`, similarity !== null && `similarity ${similarity.toFixed(2)}`, ...contextOf({ context })];
  return element(
    "li",
    { className: "card lesson" },
    element("div", { className: "standing" }, element("span", { className: `badge ${look}` }, name), measured),
    longText(experience, "", 500),
    element("div", { className: "labelled muted" }, element("span", {}, "For"), longText(intent, "", 200)),
    element(
      "div",
      { className: "labelled sources" },
      element("span", { className: "muted" }, "From"),
      element(
        "div",
        {},
        sources.length ? more(sources.slice(0, MOST_SOURCES).map(source), 4, (some) => element("p", { className: "links" }, some)) : "no episode: it was written or imported",
        sources.length > MOST_SOURCES && remark(`${counted(sources.length, "episode")} in all`),
      ),
    ),
    remark(facts.filter(Boolean).join(" · ")),
  );
}
