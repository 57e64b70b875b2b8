// The owner's rules: listed, and with a token that may write, added and dropped.

import { current, go, hashOf, screen, selection, settle } from "./address.js";
import { request } from "./api.js";
import { byId, contextOf, element, fill, longText, moment, remark, shortened, writeButton } from "./display.js";
import { askerOf } from "./policy.js";
import { askForToken } from "./token.js";

const RULES = "query ($policy: String!) { rules(policy: $policy) { id kind text action when context createdAt } }";
const SCOPE = "policy: $policy, when: $when, context: $context";
const adding = (call) => `mutation ($policy: String!, $said: String!, $when: String, $context: JSON) { ${call}, ${SCOPE}) { id } }`;
const ADD = { TEACH: adding("teach(text: $said"), BAN: adding("ban(action: $said") };
const DROP = "mutation ($policy: String!, $id: ID!) { dropRule(policy: $policy, id: $id) }";
const DRAFTED = ["kind", "teach", "ban", "when", "user", "project"];
const MASKED = /…|\[(?:id|number|email|address|personal|secret)\]/;

const form = byId("rule-form");
let shown = null;
let draft = null;
// What the last change did, to show once the list has it.
let news = [];

/** The address of a rule against a habit. A tool may be right elsewhere, so for chats it is a text, and no ban. */
export function draftOf({ description, instead, action, state, key }, policy) {
  const teach = `Avoid ${description[0].toLowerCase()}${description.slice(1)}. ${instead ?? ""}`.trim();
  const project = selection(current()).context?.[policy.settings.projectKey];
  const kind = key.startsWith("regret:") ? "BAN" : "TEACH";
  // A masked label is not the state's text, so the owner has to say where the ban holds.
  const when = state && !MASKED.test(state) ? state : null;
  return screen("rules", { kind, teach, ban: action === "respond" ? null : action, when, project });
}

export async function showRules(address, policy, signal) {
  const { rules } = await request(RULES, { policy: policy.name }, signal);
  const isDraft = Boolean(address.teach || address.ban);
  if (shown?.name !== policy.name) form.reset();
  // On coming back to a draft, its edits stay.
  const isNewDraft = isDraft && draft !== (draft = hashOf(address));
  for (const name of isNewDraft ? DRAFTED : []) form.elements[name].value = address[name] ?? (name === "kind" ? "TEACH" : "");
  // A planner's action costs only in some states, so its draft is never a ban for all of them.
  const needsState = isDraft && address.kind === "BAN";
  Object.assign(form.elements.when, { required: needsState, placeholder: needsState ? "Type the state. The habit's episodes show it." : "Everywhere" });
  shown = policy;
  showKind();
  [byId("rule-fields").disabled, byId("read-only").hidden, byId("drafted").hidden] = [!policy.mayWrite, policy.mayWrite, !isDraft];
  fill("rule-problem");
  fill("rule-news", news.splice(0));
  fill("rule-list", rules.length ? element("ol", {}, rules.map(item)) : remark("There are none yet."));
  return isDraft ? () => [form.scrollIntoView(), said().focus()] : null;
}

const said = () => form.elements[form.elements.kind.value.toLowerCase()];

function showKind() {
  for (const field of [form.elements.teach, form.elements.ban]) field.disabled = field.parentElement.hidden = field !== said();
}

function item(rule) {
  const { kind, text, action, when, createdAt } = rule;
  const askers = contextOf(rule).join(", ");
  const drop = shown.mayWrite && writeButton("Drop", () => dropped(rule), `Drop the rule: ${shortened(text ?? action, 80)}`);
  return element(
    "li",
    { className: "card rule" },
    element("div", { className: "title" }, element("span", { className: `badge ${kind === "BAN" ? "failed" : ""}` }, kind === "BAN" ? "banned" : "taught"), drop),
    longText(text ?? action, kind === "BAN" ? "data" : "", 500),
    when && element("div", { className: "labelled muted" }, element("span", {}, "When"), longText(when, "", 200)),
    remark([!when && !askers && "Everywhere", askers && `Only for ${askers}`, `added ${moment(createdAt)}`].filter(Boolean).join(" · ")),
  );
}

async function added(policy, { kind, text, action, when, context }) {
  await request(ADD[kind], { policy, said: text ?? action, when, context });
  changed("The rule applies from the next call.");
}

async function dropped(rule) {
  const policy = shown.name;
  await request(DROP, { policy, id: rule.id });
  changed(`Dropped “${shortened(rule.text ?? rule.action, 80)}”. `, writeButton("Undo", () => added(policy, rule)));
}

function changed(...told) {
  if (current().view !== "rules") return;
  news = told;
  settle(screen("rules"));
  go(current());
}

form.onchange = showKind;
form.onreset = () => (draft = null);
form.onsubmit = async (event) => {
  event.preventDefault();
  const { kind, when, ...typed } = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]));
  try {
    await added(shown.name, { kind, text: typed.teach, action: typed.ban, when: when || null, context: askerOf(typed, shown) });
    form.reset();
  } catch (error) {
    fill("rule-problem", `The rule was not added. ${error.message}`);
  }
};
byId("other-token").onclick = async () => {
  if (await askForToken({ title: "Enter a token that may write", hint: "It takes the place of the one that only reads." })) location.reload();
};
