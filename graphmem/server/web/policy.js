// The policy on display: what it holds, and some questions to try on it.

import { request } from "./api.js";
import { byId, counted, element, fill, shortened } from "./display.js";

const QUESTIONS = 6;
const FACTS = `
  query ($policy: String!, $ofSteps: Boolean!) {
    policy(name: $policy) { summary { total episodes } }
    findEpisodes(policy: $policy, limit: 200) @include(if: $ofSteps) { episodes { id isChat verdict opening steps } }
  }`;
const STARTS = `
  query ($policy: String!, $ids: [ID!]!) {
    episodes(policy: $policy, ids: $ids) { steps { text: state key: stateKey } }
    policy(name: $policy) { rewards(first: 30) { nodes { text: state key: stateKey } } }
  }`;

let held = null;

/** Null if the store is empty. It is loaded again once it has been written to. */
export async function loadPolicy(wanted, signal) {
  const { policies } = await request("{ policies { name kind revision } }", {}, signal);
  fill("policy", policies.map(({ name }) => element("option", { value: name }, shortened(name, 60))));
  if (!policies.length) return fill("summary") ?? null;
  const usual = policies.find(({ name }) => name === "default") ?? policies.find(({ kind }) => kind === "STEPS");
  const chosen = wanted ? policies.find(({ name }) => name === wanted) : (usual ?? policies[0]);
  byId("policy").value = chosen?.name ?? "";
  if (!chosen) throw new Error(`This store has no policy “${shortened(wanted, 60)}”. Choose one from the list.`);
  if (held?.name !== chosen.name || held.revision !== chosen.revision) {
    held = { ...chosen, ...(await facts(chosen, signal)) };
  }
  const sizes = [counted(held.episodes, "episode"), counted(held.total, held.isChat ? "turn" : "step")];
  fill("summary", chosen.kind === "EXPERIENCE" ? counted(held.total, "lesson") : sizes.join(", "));
  return held;
}

async function facts({ name, kind }, signal) {
  const found = await request(FACTS, { policy: name, ofSteps: kind !== "EXPERIENCE" }, signal);
  const newest = found.findEpisodes?.episodes ?? [];
  const isChat = 2 * newest.filter((each) => each.isChat).length > newest.length;
  const openings = [...new Map(newest.toReversed().map((each) => [each.opening, each])).values()].reverse();
  const successesFirst = newest.toSorted((a, b) => (b.verdict === "SUCCEEDED") - (a.verdict === "SUCCEEDED"));
  let starts = successesFirst.filter((each) => each.isChat).map(({ opening }) => ({ text: opening }));
  if (!isChat) {
    // Where an episode starts makes the best first picture. Very long ones are not worth loading for it.
    const ids = openings.filter(({ id, steps }) => id && steps <= 60).slice(0, QUESTIONS).map(({ id }) => id);
    const { episodes, policy } = await request(STARTS, { policy: name, ids }, signal);
    starts = [...episodes.map(({ steps }) => steps[0]), ...policy.rewards.nodes].filter(Boolean);
  }
  const distinct = new Map(starts.map(({ text, key }) => [key ?? text, { text: text || key, key }]));
  return { ...found.policy.summary, isChat, examples: [...distinct.values()].filter(({ text }) => text).slice(0, QUESTIONS) };
}
