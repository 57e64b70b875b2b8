// The answer to a chat: what the agent would be told, and how like runs ended.

import { current, link, toEpisode } from "./address.js";
import { request } from "./api.js";
import { split } from "./charts.js";
import { card, counted, element, figure, fill, more, percent, prose, remark, shortened } from "./display.js";
import { linesOf } from "./lines.js";
import { readChat } from "./pasted.js";
import { askerOf } from "./policy.js";

const PREVIEW = `
  query ($policy: String!, $messages: JSON!, $context: JSON, $tools: [String!]) {
    preview(policy: $policy, messages: $messages, context: $context, validActions: $tools) {
      text succeeded failed unrated lines { kind name text }
      actions { action isCommand setting worked failed unrated runs { outcome episode { id title rating step } } }
    }
  }`;
const JUDGE = "query ($policy: String!, $messages: JSON!) { judge(policy: $policy, messages: $messages) { value usual reasons reliable } }";
const SIDES = [
  { count: "worked", title: "Worked", outcomes: ["WORKED"] },
  { count: "failed", title: "Failed", outcomes: ["FAILED", "ERRED"] },
  { count: "unrated", title: "Not rated", outcomes: ["UNRATED"] },
];
const KINDS = { USER: "from the user", REPLY: "from the agent", CALL: "tool call", RESULT: "result", ERROR: "error" };

export async function answerChat(question, policy, nothing, signal) {
  const chat = question.whole ? null : readChat(question.state);
  const messages = chat?.messages ?? [{ role: "user", content: question.state }];
  const tools = question.tools?.split(/[,\s]+/).filter(Boolean);
  const { preview } = await request(PREVIEW, { policy: policy.name, messages, context: askerOf(question, policy), tools }, signal);
  const { actions, lines } = preview;
  const column = (...cards) => element("div", { className: "column" }, cards);
  const unlike = () => nothing("Nothing is similar", `No stored run was at a point like this${tools ? " with those tools" : ""}, so there is no rating to expect.`);
  fill(
    "answer",
    reading(lines, chat, question),
    element(
      "div",
      { className: "columns" },
      column(actions.length ? endings(preview) : unlike(), told(preview.text, policy), element("div", { id: "judgement" })),
      column(actions.length > 0 && nextActions(actions)),
    ),
  );
  // The judge gives any text a rating, and says nothing of a request alone that the like runs do not. It may load slowly.
  if (actions.length && lines.length > 1) request(JUDGE, { policy: policy.name, messages }, signal).then(showJudgement, () => {});
}

function endings({ succeeded, failed, unrated }) {
  const rated = succeeded + failed;
  const mostly = failed > succeeded ? `${failed} of ${counted(rated, "similar run")} failed` : `${succeeded} of ${counted(rated, "similar run")} succeeded`;
  return card(
    "How similar runs ended",
    element("p", { id: "endings", className: "headline" }, rated ? mostly : `${counted(unrated, "similar run")}, and none is rated`),
    rated > 0 && split(succeeded, failed),
    remark(
      "Similar runs had the same kind of request, and reached the same stage.",
      rated > 0 && rated < 5 && " So few may be luck.",
      rated > 0 && unrated > 0 && ` ${unrated} more have no rating.`,
    ),
  );
}

function told(text, { settings }) {
  const trials = [
    settings.holdout > 0 && `The ${percent(settings.holdout)} of episodes in the holdout get only rules and corrections.`,
    text.includes("Lesson: ") && "A lesson is withheld from some chats, to measure its lift.",
  ];
  return card(
    "What the agent would be told",
    text ? element("pre", { id: "told" }, text) : element("p", { id: "told" }, "Nothing. graphmem gives advice only where its evidence is clear."),
    text && remark("This is the exact text that ", element("code", {}, "advise"), " would give. ", trials.filter(Boolean).join(" ")),
  );
}

/** No way of telling a chat from a message is always right, so the page says which it took the text for. */
function reading(lines, chat, question) {
  if (!chat && !/[\n{]/.test(question.state)) return null;
  const counts = [...Map.groupBy(lines, ({ kind }) => KINDS[kind] ?? KINDS.RESULT)].map(([name, own]) =>
    name.startsWith("from") ? `${counted(own.length, "message")} ${name}` : counted(own.length, name),
  );
  const otherwise = (label) => link({ ...current(), whole: question.whole ? null : 1 }, label);
  const unsplit = ["No speakers were found, so this was read as one message from the user. If it is a chat, start each message with “User:” or “Agent:”."];
  const parts = chat
    ? [element("details", {}, element("summary", {}, `Read as ${counts.join(", ") || "no message"}`), linesOf(lines)), element("p", {}, otherwise("Read it as one message instead"))]
    : element("p", {}, question.whole ? ["Read as one message from the user. ", otherwise("Look for a chat in it")] : unsplit);
  return element("div", { id: "reading", className: "card" }, parts, chat?.notes.map((note) => element("p", { className: "notice" }, note)));
}

function nextActions(actions) {
  const made = card(
    "What they did next, best first",
    more(actions.map(nextAction), 4, (some) => element("ol", {}, some)),
    remark("What similar runs usually did comes first, unless something else did better by more than chance. A call that gave an error counts as failed, and so does a last call that failed even after further steps."),
  );
  return Object.assign(made, { id: "next-actions" });
}

function nextAction(each) {
  const { action, isCommand, setting, worked, failed, unrated } = each;
  const name = isCommand ? `$ ${action === "respond" ? "a command" : action}` : action === "respond" ? "Reply to the user" : action;
  const tally = worked + failed ? `worked in ${worked} of ${worked + failed}` : `${counted(unrated, "run")}, not rated`;
  const verdict = worked > failed ? "succeeded" : failed > worked ? "failed" : "";
  return element(
    "li",
    { className: "choice" },
    element("div", { className: "title" }, element("h3", {}, shortened(name, 200)), element("span", { className: `badge ${verdict}` }, tally)),
    setting && element("p", {}, "With ", element("code", {}, setting)),
    element("div", { className: "sides" }, SIDES.map((side) => runsOf(each, side))),
  );
}

function runsOf(action, { count, title, outcomes }) {
  const runs = action.runs.filter(({ outcome }) => outcomes.includes(outcome));
  function item({ outcome, episode: { id, title, rating, step } }) {
    const facts = [outcome === "ERRED" && "the call gave an error", rating !== null && `run rated ${figure(rating)}`, `turn ${step + 1}`, shortened(id, 24)];
    return element("li", {}, link(toEpisode(id, step), shortened(title || "(no request)", 110)), remark(facts.filter(Boolean).join(" · ")));
  }
  if (!runs.length) return null;
  return element(
    "div",
    { className: `side ${count}` },
    element("h4", {}, `${title} (${action[count]})`),
    more(runs.map(item), 2, (some) => element("ul", {}, some)),
    action[count] > runs.length && remark(`The ${runs.length} most similar are listed.`),
  );
}

function showJudgement({ judge }) {
  if (!judge) return;
  const { value, usual, reasons, reliable } = judge;
  const verdict = [
    element("p", {}, element("b", {}, figure(value)), `, where ${figure(usual)} is usual for this request.`),
    element("ul", {}, reasons.map((reason) => element("li", {}, prose(reason)))),
  ];
  const doubted = element("details", {}, element("summary", {}, "Show its guess anyway"), verdict);
  fill("judgement", card("The judge's rating of the chat so far", reliable ? verdict : [remark("The judge has not beaten chance on this log."), doubted]));
}
