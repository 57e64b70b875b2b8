// The policy on display: what it holds, who may change it, and some questions to try on it.

import { failure, request } from "./api.js";
import { byId, counted, element, fill, shortened } from "./display.js";

const QUESTIONS = 6;
const POLICIES = `{
  policies { name kind revision settings { userKey projectKey lessons holdout } }
  lastWrittenPolicy { name }
  caller { tenant mayWrite }
}`;
const FACTS = `
  query ($policy: String!, $ofSteps: Boolean!) {
    statistics(policy: $policy) { total episodes }
    findEpisodes(policy: $policy, limit: 60) @include(if: $ofSteps) { episodes { id isChat verdict opening title steps context } }
  }`;
const STARTS = `
  query ($policy: String!, $ids: [ID!]!, $needsMore: Boolean!) {
    episodes(policy: $policy, ids: $ids) { steps { text: state key: stateKey } }
    policy(name: $policy) @include(if: $needsMore) { rewards(first: 30) { nodes { text: state key: stateKey } } }
  }`;
const GROUPS = "query ($policy: String!, $by: String!) { groups(policy: $policy, by: $by) { value episodes } }";

let held = null;

/** Null if the store is empty. It is loaded again once it has been written to. */
export async function loadPolicy(wanted, signal) {
  const { policies, lastWrittenPolicy, caller } = await request(POLICIES, {}, signal);
  Object.assign(byId("tenant"), { textContent: `Tenant: ${caller.tenant}`, hidden: caller.tenant === null });
  fill("policy", policies.map(({ name }) => element("option", { value: name }, shortened(name, 60))));
  if (!policies.length) return fill("summary") ?? null;
  const chosen = policies.find(({ name }) => name === (wanted ?? lastWrittenPolicy.name));
  byId("policy").value = chosen?.name ?? "";
  if (!chosen) throw failure(`This store has no policy “${shortened(wanted, 60)}”.`, "NOT_FOUND", "policy");
  if (held?.name !== chosen.name || held.revision !== chosen.revision) {
    held = { ...chosen, ...caller, ...(await facts(chosen, signal)), groups: new Map() };
  }
  const sizes = [counted(held.episodes, "episode"), counted(held.total, held.isChat ? "turn" : "step")];
  fill("summary", chosen.kind === "EXPERIENCE" ? counted(held.total, "lesson") : sizes.join(", "));
  return held;
}

/** The values of a `context` item, the commonest first. They only fill lists to choose from, so no screen waits for them. */
export async function valuesOf({ name, groups }, by, signal) {
  if (!groups.has(by)) groups.set(by, (await request(GROUPS, { policy: name, by }, signal).catch(() => null))?.groups);
  if (!groups.get(by)) groups.delete(by);
  return (groups.get(by) ?? []).filter(({ value }) => value !== null);
}

async function facts({ name, kind, settings }, signal) {
  const found = await request(FACTS, { policy: name, ofSteps: kind !== "EXPERIENCE" }, signal);
  const newest = found.findEpisodes?.episodes ?? [];
  const chats = newest.filter((each) => each.isChat);
  // With no steps, only rules can answer, and those show in the text for a chat.
  const isChat = 2 * chats.length > newest.length || (kind !== "EXPERIENCE" && !newest.length);
  const starts = isChat ? requestsOf(chats, settings) : await firstStates(name, newest, signal);
  const distinct = [...Map.groupBy(starts, ({ key, state }) => key ?? state).values()].map(([first]) => first);
  return {
    ...found.statistics,
    isChat,
    isMixed: chats.length > 0 && chats.length < newest.length,
    examples: distinct.filter(({ state }) => state).slice(0, QUESTIONS),
  };
}

/** Where all chats are one user's, as a coding agent's are, that user is the one who asks. */
function requestsOf(chats, { userKey, projectKey }) {
  const isPersonal = new Set(chats.map(({ context }) => context[userKey])).size === 1;
  return chats
    .toSorted((a, b) => (b.verdict === "SUCCEEDED") - (a.verdict === "SUCCEEDED"))
    .map(({ opening, title, context }) => ({ state: opening, title, user: isPersonal ? context[userKey] : null, project: context[projectKey] }));
}

/** Where most episodes start makes the best first picture. Very long ones are not worth loading for it. */
async function firstStates(name, newest, signal) {
  const openings = [...Map.groupBy(newest, ({ opening }) => opening).values()].sort((a, b) => b.length - a.length).map(([latest]) => latest);
  const ids = openings.filter(({ id, steps, isChat }) => id && !isChat && steps <= 60).slice(0, QUESTIONS).map(({ id }) => id);
  const { episodes, policy } = await request(STARTS, { policy: name, ids, needsMore: ids.length < QUESTIONS }, signal);
  const starts = [...episodes.map(({ steps }) => steps[0]), ...(policy?.rewards.nodes ?? [])].filter(Boolean);
  return starts.map(({ text, key }) => ({ state: text || key, title: text || key, key }));
}

/** The `context` that names that user and project, as the policy calls them. */
export const askerOf = ({ user, project }, { settings }) => ({ [settings.userKey]: user || undefined, [settings.projectKey]: project || undefined });
