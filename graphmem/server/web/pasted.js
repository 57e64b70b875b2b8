// A chat as people paste it: as JSON or as lines with speakers, perhaps under a title or in a code fence.

import { failure } from "./api.js";
import { shortened } from "./display.js";

const SPEAKERS = {
  assistant: "customer (?:service|support)(?: rep| agent)?|support agent|assistant|agent|support|rep|ai|bot|chatbot|model|chatgpt|gpt|claude|gemini|copilot",
  user: "user|human|customer|client|caller|guest|visitor|me|you",
  call: "tool call|function call",
  tool: "tool result|tool output|function result|tool|function|observation",
  system: "system|developer",
};
const NAMES = Object.values(SPEAKERS).join("|");
// Bullets, pictures and times, such as `> [10:02] ` or `2026-01-03T10:02Z `.
const MARKS = String.raw`(?:[^\p{L}/]|(?<=\d)[/TZ]|(?<=\d ?)[ap]m\b){0,40}?`;
// Such as `**Agent:**`, `Ann (Customer):`, `User (Ann) - `, `You said:` and `[user]`, or a name with only marks on its line.
const SPEAKER = new RegExp(
  String.raw`^${MARKS}(?:\p{L}[\p{L}. ]{0,30}\()?(${NAMES})(?: said| message)?` +
    String.raw`(?:[)\]*_]{0,3}(?: ?[[(][^\])]{1,40}[\])])?(?: ?[:：](?:\*\*|__)?| [-–—] |\t)|\]|(?: ${MARKS}|[*_]{0,2})$)`,
  "iu",
);
const SPEAKER_IN_A_LINE = new RegExp(String.raw`(?<=[.?!] )(?=(?:${NAMES}): )`, "giu");
const OTHER_LABEL = new RegExp(String.raw`^${MARKS}(\p{L}[\p{L}\d.() ]{0,24})[*_]{0,2}[:：](?:\*\*)?\s`, "iu");
const FENCE = /^(?:```|~~~)(?:jsonl?|te?xt|plain(?:text)?|md|markdown|chat|log)?$/i;
const JSON_START = /^((?:.*\n){0,4}?(?:[^\n[{]{0,40}[:=] ?)?) {0,8}(?=\{|\[\s{0,40}\{)/;
const MESSAGE_IN_JSON = new RegExp(String.raw`[{,]\s{0,40}["'“]?role["'”]?: ?["'“](?:${NAMES})["'”]`, "i");
const TITLE_LINES = 4;

const roleOf = (name) => Object.keys(SPEAKERS).find((role) => new RegExp(`^(?:${SPEAKERS[role]})$`, "i").test(name));
const leftOut = (...texts) => texts.filter((text) => text.trim()).map((text) => `Left out, as no part of the chat: “${shortened(text.trim(), 80)}”`);

/** `{ messages, notes }`, or null if the text is no chat. The notes say what was left out, or not understood. */
export function readChat(pasted) {
  const text = pasted.replace(/\r\n?/g, "\n").replaceAll("\u00a0", " ").trim();
  const lines = text.split("\n");
  const [open, close] = [lines.findIndex((line) => FENCE.test(line.trim())), lines.findLastIndex((line) => FENCE.test(line.trim()))];
  const [title, fenced, rest] = [lines.slice(0, open), lines.slice(open + 1, close), lines.slice(close + 1)];
  // A fence after a speaker is code in that one's message.
  const isWrapped = open < close && Math.max(title.length, rest.length) <= TITLE_LINES && !title.some((line) => SPEAKER.test(line));
  const inner = isWrapped && unfenced(fenced.join("\n").trim());
  return inner ? { ...inner, notes: [...leftOut(title.join(" "), rest.join(" ")), ...inner.notes] } : unfenced(text);
}

const unfenced = (text) => (!SPEAKER.test(text.split("\n", 1)[0]) && fromJson(text)) || fromLines(text);

/** A list of messages, an object that has one, or one message a line. */
function fromJson(text) {
  const [start, title] = text.match(JSON_START) ?? [];
  if (start === undefined) return null;
  const json = text.slice(start.length).replace(/[,;]$/, "");
  let parsed;
  try {
    parsed = JSON.parse(json.startsWith("{") ? `[${json.replace(/} ?\n+{/g, "},{")}]` : json);
  } catch (error) {
    if (!MESSAGE_IN_JSON.test(json)) return null;
    const cause = json.includes('"role"') ? `Is it whole, with nothing after it? ${error.message}` : 'JSON needs straight double quotes, as in "role".';
    throw failure(`That looks like a chat in JSON, but cannot be read. ${cause}`, "INVALID_INPUT", "messages");
  }
  // The server knows more dialects than this page, but a user may well send other data.
  const isDialect = !title && json.startsWith("[") && parsed.every((item) => item?.role || item?.parts || item?.type);
  const messages = messagesIn(parsed, 3)?.map(plainMessage) ?? (isDialect && parsed);
  return messages && { messages, notes: leftOut(title.replace(/"?\w+"? ?[:=] ?$/, "")) };
}

const speakerOf = (item) => [item?.role, item?.from, item?.speaker, item?.sender].find((name) => typeof name === "string");

/** The outermost list in which a user or an agent speaks. */
function messagesIn(data, depth) {
  if (Array.isArray(data) && data.some((item) => ["user", "assistant"].includes(roleOf(speakerOf(item) ?? "")))) return data;
  const inner = depth && data && typeof data === "object" ? Object.values(data) : [];
  // Of several chats, none is the one that was meant.
  const found = inner.map((each) => messagesIn(each, depth - 1)).filter(Boolean);
  if (found.length > 1 && Array.isArray(data)) throw failure(`That is ${found.length} chats, and a question takes one.`, "INVALID_INPUT", "messages");
  return found[0];
}

function plainMessage(item) {
  const role = roleOf(speakerOf(item) ?? "");
  if (!role || item.parts) return item;
  const { from, speaker, sender, text, value, message, ...rest } = item;
  return { content: text ?? value ?? message, ...rest, role };
}

function fromLines(text) {
  const lines = (text.includes("\n") || !SPEAKER.test(text) ? text : text.replace(SPEAKER_IN_A_LINE, "\n")).split("\n");
  const [before, said] = [[], []];
  for (const line of lines) {
    const [label, name] = line.match(SPEAKER) ?? [];
    if (label) said.push({ role: roleOf(name), lines: [line.slice(label.length)] });
    else (said.at(-1)?.lines ?? before).push(line);
  }
  const messages = said.map(({ role, lines: own }) => ({ role, content: own.join("\n").trim() }));
  const [title, request] = [before.join(" ").trim(), messages.find(({ role }) => role === "user")];
  const hasAgent = messages.some(({ role }) => role === "assistant" || role === "call");
  // A line such as "User: jsmith" under a request makes no chat, but a request under a shorter title does.
  if (!request || !(hasAgent || (before.length <= TITLE_LINES && title.length < request.content.length))) return null;
  const notes = [...leftOut(title), ...unknownSpeakers(said.flatMap(({ lines: own }) => own.slice(1)))];
  return { messages: messages.map((message) => (message.role === "call" ? callOf(message.content) : message)), notes };
}

function callOf(text) {
  const [, name, given] = text.match(/^([\w.-]*) ?\(?([^]*?)\)?$/);
  return { role: "assistant", tool_calls: [{ function: { name, arguments: given } }] };
}

function unknownSpeakers(lines) {
  const names = [...new Set(lines.flatMap((line) => line.match(OTHER_LABEL)?.[1] ?? []))].map((name) => `“${name}:”`);
  if (!names.length) return [];
  return [`Lines that start with ${names.slice(0, 3).join(" or ")} were read as part of a message. If they name a speaker, write “User:” or “Agent:”.`];
}
