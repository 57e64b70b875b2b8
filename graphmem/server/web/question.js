// What was typed or pasted, as the arguments of a question.

const SPEAKER = /^(user|human|customer|assistant|agent|ai|tool) *: ?/gim;
const ROLES = { user: "user", human: "user", customer: "user", tool: "tool" };

/** Of a policy of chats, a bare text is taken for the user's first message. */
export function askedOf({ state, key, horizon }, policy) {
  const messages = key ? null : (pastedChat(state) ?? (policy.isChat && !state.startsWith("User:") ? [{ role: "user", content: state }] : null));
  return messages ? { messages } : { state, key, horizon: Number(horizon) || null };
}

function pastedChat(text) {
  if (/^\s*[[{]/.test(text) && /"(role|messages|parts|type)"\s*:/.test(text)) return fromJson(text.trim());
  const [before, ...parts] = text.trim().split(SPEAKER);
  const messages = parts.flatMap((speaker, i) =>
    i % 2 ? [] : { role: ROLES[speaker.toLowerCase()] ?? "assistant", content: parts[i + 1].trim() },
  );
  return !before && messages.some(({ role }) => role === "assistant") ? messages : null;
}

/** A list of messages, an object that has one, or one message a line. */
function fromJson(text) {
  let parsed;
  try {
    parsed = JSON.parse(text.startsWith("{") ? `[${text.replace(/}\s*\n{/g, "},{")}]` : text);
  } catch (error) {
    throw new Error(`That looks like a chat in JSON, but cannot be read: ${error.message}`);
  }
  const messages = parsed.length === 1 && Array.isArray(parsed[0]?.messages) ? parsed[0].messages : parsed;
  // A planner's state may be JSON too.
  return messages.length > 1 || messages[0]?.role ? messages : null;
}
