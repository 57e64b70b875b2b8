// Values from the served store, for the examples' variables.

import { request } from "../api.js";

/** The only policy that an example writes to. */
export const SCRATCH = "query-page-scratch";

// Looking into a policy makes the server load it.
const MOST_POLICIES_TRIED = 5;

const POLICIES = "{ policies { name kind } lastWrittenPolicy { name } }";
const EPISODE = "query ($policy: String!) { findEpisodes(policy: $policy, limit: 1) { episodes { id isChat opening } } }";
const LESSON = "query ($policy: String!) { lessons(policy: $policy, limit: 1) { intent } }";

const STAND_INS = {
  episodes: { policy: "my-agent", episode: "run-1" },
  "planner's steps": { policy: "my-planner", text: "the disk is full" },
  chats: { policy: "my-chats", text: "Please refund my order." },
  "MemRL lessons": { policy: "my-lessons", text: "free some disk space" },
};

/** A `policy` that holds what is `needed`, with a `text` and an `episode` of it. Where none does, a made-up one that `isStandIn`. */
export async function sampleOf(needed) {
  const { policies, lastWrittenPolicy } = await request(POLICIES);
  const kind = needed === "MemRL lessons" ? "EXPERIENCE" : "STEPS";
  const rank = (name) => (name === SCRATCH ? 2 : name === lastWrittenPolicy?.name ? 0 : 1);
  const names = policies.filter((policy) => policy.kind === kind).map(({ name }) => name);
  for (const policy of names.sort((a, b) => rank(a) - rank(b)).slice(0, MOST_POLICIES_TRIED)) {
    const sample = await (kind === "STEPS" ? episodeSample(policy, needed) : lessonSample(policy));
    if (sample) return { ...STAND_INS[needed], policy, ...sample };
  }
  return { ...STAND_INS[needed], isStandIn: true };
}

async function episodeSample(policy, needed) {
  const [found] = (await request(EPISODE, { policy })).findEpisodes.episodes;
  const fits = found && (needed === "episodes" || found.isChat === (needed === "chats"));
  // A lone observation has no episode, and a chat may open with no words.
  return fits && { ...(found.opening && { text: found.opening }), ...(found.id && { episode: found.id }) };
}

async function lessonSample(policy) {
  const [found] = (await request(LESSON, { policy })).lessons;
  return found && { text: found.intent };
}
