// The question's form, and which kind of answer it gets.

import { current, filtersOf, fits, go, link, selection } from "./address.js";
import { request } from "./api.js";
import { answerChat } from "./ask_chat.js";
import { answerPlanner } from "./ask_planner.js";
import { asText, byId, card, counted, element, fill, remark, select, shortened } from "./display.js";
import { LESSON, lessonList } from "./lessons.js";
import { valuesOf } from "./policy.js";

const KEPT = "graphmem-question";
const FIELDS = { chat: ["user", "project", "tools"], state: ["horizon", "goal", "avoid", "avoidStates", "where"], lessons: [] };
const WORDING = {
  chat: ["Chat", "Type a user's request, or paste a chat"],
  state: ["State", "Describe a state"],
  lessons: ["Task", "Describe a task"],
};
const LESSONS = `query ($policy: String!, $text: String!) { experiences(policy: $policy, intent: $text, topKQ: 10) { ${LESSON} } }`;

const form = byId("question");
// The question that the form was last filled with, and its kind.
let shown = {};
let kind = null;

// By policy, the last question. The very last also outlasts a reload.
const asked = new Map([JSON.parse(sessionStorage.getItem(KEPT))].filter(Boolean).map((question) => [question.policy, question]));

export const lastQuestion = (policy) => asked.get(policy) ?? {};

export function exampleLinks(examples) {
  const example = ({ title, ...question }) =>
    Object.assign(link({ policy: current().policy, view: "ask", ...filtersOf(current()), ...question }, shortened(title, 160)), { className: "example" });
  return examples.map(example);
}

export async function showAsk(address, policy, signal) {
  const isAsked = Boolean(address.state || address.key);
  const { title, ...example } = isAsked ? {} : firstExample(policy, selection(address).context?.[policy.settings.projectKey]);
  const question = { ...example, ...address, ...filtersOf({}) };
  // What a policy holds decides, since a planner's state may look like anything.
  kind = policy.kind === "EXPERIENCE" ? "lessons" : question.key ? "state" : ["chat", "state"].includes(question.as) ? question.as : policy.isChat ? "chat" : "state";
  showForm(question, policy, signal);
  if (isAsked) {
    asked.set(policy.name, question);
    sessionStorage.setItem(KEPT, JSON.stringify(question));
  }
  const nothing = (title, text) => card(title, element("p", {}, text, policy.examples.length > 0 && " Try one of these:"), exampleLinks(policy.examples));
  const isDrawn = Boolean(question.state || question.key) && kind === "state";
  [byId("planning").hidden, byId("answer").hidden] = [!isDrawn, isDrawn];
  if (!question.state && !question.key) return fill("answer", nothing("Nothing here yet", "Nothing is stored to answer from, but you can ask to see which rules hold."));
  if (kind === "state") return answerPlanner(question, nothing, signal);
  if (kind === "chat") return answerChat(question, policy, nothing, signal);
  const { experiences } = await request(LESSONS, { policy: policy.name, text: question.state }, signal);
  const found = [element("h2", {}, "Lessons, best first"), remark("They are chosen by how similar their task is, and then by their utility."), lessonList(experiences)];
  fill("answer", experiences.length ? found : nothing("Nothing is similar", "No lesson was learned on a similar task."));
}

function firstExample({ examples }, project) {
  return project === undefined ? (examples[0] ?? {}) : { ...(examples.find((each) => each.project === project) ?? examples[0]), project };
}

function showForm(question, policy, signal) {
  for (const part of form.querySelectorAll("[data-kind]")) part.hidden = !part.dataset.kind.split(" ").includes(kind);
  byId("as").parentElement.hidden = !policy.isMixed;
  [byId("situation").ariaLabel, byId("situation").placeholder] = WORDING[kind];
  byId("narrowing-title").textContent = kind === "chat" ? "Who is asking" : "Goal and limits";
  if (kind === "chat") suggest({ users: policy.settings.userKey, "known-projects": policy.settings.projectKey }, policy, signal);
  // What was typed and not yet asked stays, as long as the question does.
  if (["policy", "state", "key", "as", ...FIELDS[kind]].every((name) => (question[name] || "") === (shown[name] || ""))) return;
  shown = question;
  byId("situation").value = question.state ?? question.key ?? "";
  byId("as").value = kind;
  select("horizon", question.horizon, counted(Number(question.horizon), "step"));
  for (const name of FIELDS[kind]) form.elements[name].value = question[name] ?? "";
  byId("narrowing").open = FIELDS[kind].some((name) => name !== "horizon" && question[name]);
}

async function suggest(lists, policy, signal) {
  for (const [id, item] of Object.entries(lists)) {
    fill(id, (await valuesOf(policy, item, signal)).slice(0, 100).map(({ value }) => element("option", { value: asText(value) })));
  }
}

function ask() {
  const typed = byId("situation").value;
  // A field of text has only one kind of line break.
  const isUnchanged = typed === (shown.state ?? shown.key)?.replace(/\r\n?/g, "\n");
  const as = byId("as").parentElement.hidden ? null : byId("as").value;
  const question = {
    policy: current().policy,
    view: "ask",
    ...filtersOf(current()),
    state: isUnchanged ? shown.state : typed.trim(),
    key: isUnchanged && as !== "chat" ? shown.key : null,
    as,
    whole: isUnchanged && current().whole,
    ...Object.fromEntries(FIELDS[kind].map((name) => [name, form.elements[name].value.trim()])),
  };
  byId("situation").setCustomValidity(fits(question) ? "" : "That is too long for this page. Paste the request and the last few turns.");
  if (!form.reportValidity()) return;
  shown = question;
  go(question);
}

form.onsubmit = (event) => {
  event.preventDefault();
  ask();
};
byId("situation").oninput = ({ target }) => target.setCustomValidity("");
byId("situation").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  ask();
};
byId("horizon").onchange = byId("as").onchange = ask;
