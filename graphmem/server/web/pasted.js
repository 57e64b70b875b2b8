// A chat as people paste it: as JSON or as lines with speakers, perhaps under a title or in a code fence.

import { failure } from "./api.js";
import { shortened } from "./display.js";

const SPEAKERS = {
  user: "user|human|customer|client|caller|guest|visitor|me|you",
  assistant: "assistant|agent|support|support agent|ai|bot|chatbot|model|chatgpt|gpt|claude|gemini|copilot",
  call: "tool call|function call",
  tool: "tool|tool result|tool output|function|function result|observation",
  system: "system|developer",
};
const NAMES = Object.values(SPEAKERS).join("|");
// Such as `**Agent:**`, `> [10:02] Customer:`, `User (Ann):` and `You said:`, or a name alone on its line.
const MARKUP = String.raw`[ \t>#*_-]*(?:\d+[.)] )?`;
const ASIDE = String.raw`(?:\[[^\]\n]{1,40}\]|\([^)\n]{1,40}\)|\d[\d:./T -]{3,20}(?:[ap]m)?)`;
const SPEAKER = new RegExp(
  String.raw`^${MARKUP}(?:${ASIDE}[ *_-]*)?[[<]?(${NAMES})[\]>]?(?: said)?[*_]*(?: ?${ASIDE})? ?(?:[:：](?:[*_]{2})?[ \t]*|$)`,
  "gimu",
);
const SPEAKER_IN_A_LINE = new RegExp(String.raw`(?<=[.?!] )(?=(?:${NAMES}): )`, "giu");
const OTHER_LABEL = /^[ \t>*_-]*(\p{L}[\p{L}\d.]{0,20}(?: \p{L}{1,20})?)[*_]*[:：](?:[*_]{2})?\s/gmu;
// A title has a few lines at most.
const FENCED = /^((?:.*\n){0,4}?)[ \t]*(?:```|~~~).*\n([^]*?)\n?[ \t]*(?:```|~~~)\s*((?:\n.*){0,2})$/;
const JSON_START = /^((?:.*\n){0,4}?(?:\w+ ?= ?)?)[ \t]*(?=\{\s*["'“]|\[\s*\{)/;
const JSON_KEY = /["'“](role|messages|contents|parts|type)["'”]\s*:/;
const TITLE_LINES = 3;

const roleOf = (name) => Object.keys(SPEAKERS).find((role) => SPEAKERS[role].split("|").includes(name.toLowerCase()));
const leftOut = (...texts) => texts.filter((text) => text.trim()).map((text) => `Left out, as no part of the chat: “${shortened(text.trim(), 80)}”`);

/** `{ messages, notes }`. The notes say what was left out, or not understood. A bare text is the user's first message. */
export function readChat(pasted) {
  const text = pasted.replace(/\r\n?/g, "\n").replaceAll("\u00a0", " ").trim();
  const [, title, fenced, rest] = text.match(FENCED) ?? [];
  // A fence after a speaker is code in that one's message.
  const inner = fenced && title.search(SPEAKER) < 0 && (fromJson(fenced) ?? fromLines(fenced));
  if (inner) return { messages: inner.messages, notes: [...leftOut(title, rest), ...inner.notes] };
  const whole = (text.search(SPEAKER) !== 0 && fromJson(text)) || fromLines(text);
  return whole ?? { messages: [{ role: "user", content: text }], notes: unknownSpeakers(text, 2) };
}

/** A list of messages, an object that has one, or one message a line. */
function fromJson(text) {
  const [start, title] = text.match(JSON_START) ?? [];
  if (start === undefined || !JSON_KEY.test(text)) return null;
  const json = text.slice(start.length).trim().replace(/[,;]$/, "");
  let parsed;
  try {
    parsed = JSON.parse(json.startsWith("{") ? `[${json.replace(/}\s*\n{/g, "},{")}]` : json);
  } catch (error) {
    if (!/["'“]role["'”]\s*:/.test(json)) return null;
    const cause = json.includes('"role"') ? `Is it whole, with nothing after it? ${error.message}` : 'JSON needs straight double quotes, as in "role".';
    throw failure(`That looks like a chat in JSON, but cannot be read. ${cause}`, "INVALID_INPUT", "messages");
  }
  const messages = (parsed.length === 1 && [parsed[0].messages, parsed[0].contents].find(Array.isArray)) || parsed;
  // A user may well send data, or quote it after a few words.
  if (!messages.some((message) => message?.role || message?.parts || (message?.type && messages.length > 1 && !title))) return null;
  const known = (message) => (typeof message?.role === "string" && message.role !== "model" && roleOf(message.role)) || message?.role;
  return { messages: messages.map((message) => (known(message) ? { ...message, role: known(message) } : message)), notes: leftOut(title) };
}

function fromLines(text) {
  const lines = text.includes("\n") || text.search(SPEAKER) !== 0 ? text : text.replace(SPEAKER_IN_A_LINE, "\n");
  const [before, ...parts] = lines.split(SPEAKER);
  const said = parts.flatMap((name, i) => (i % 2 ? [] : { role: roleOf(name), content: parts[i + 1].trim() }));
  const has = (role) => said.some((message) => message.role === role);
  const isTitle = before.trim().split(/\n+/).length <= TITLE_LINES;
  // One line such as "User: admin" in a bug report makes no chat.
  if (!(has("assistant") || has("call") || (has("user") && isTitle && before.length < 80))) return null;
  if (!has("user") && before.trim()) said.unshift({ role: "user", content: before.trim() });
  const notes = [...(said[0].content === before.trim() ? [] : leftOut(before)), ...unknownSpeakers(said.map(({ content }) => content.replace(/^.*/, "")).join("\n"), 1)];
  if (!has("user")) notes.push("No line of the user's was found. Start each with “User:”.");
  return { messages: said.map((message) => (message.role === "call" ? callOf(message.content) : message)), notes };
}

function callOf(text) {
  const [, name, given] = text.match(/^([\w.-]*)\s*\(?([^]*?)\)?$/);
  return { role: "assistant", tool_calls: [{ function: { name, arguments: given } }] };
}

function unknownSpeakers(text, least) {
  const names = [...new Set([...text.matchAll(OTHER_LABEL)].map(([, name]) => `“${name}:”`))];
  if (names.length < least) return [];
  return [`Lines that start with ${names.slice(0, 3).join(" or ")} were read as part of a message. If they name a speaker, write “User:” or “Agent:”.`];
}
