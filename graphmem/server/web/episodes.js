// Lists of episodes.

import { SELECTED, SELECTION, link, selection, toEpisode } from "./address.js";
import { request } from "./api.js";
import { contextOf, counted, element, figure, fill, moment, remark, shortened } from "./display.js";

const PAGE = 30;
export const SUMMARY = "id isChat startedAt rating verdict steps title actions: path context step";
// The parts of an address that say which figure the episodes are behind.
export const BEHIND = { about: null, having: null, action: null, state: null, key: null, horizon: null };
const FIND = `
  query (${SELECTION}, $state: String, $key: String, $horizon: Int, $action: String, $having: String,
         $text: String, $verdict: RunVerdict, $limit: Int!, $offset: Int!) {
    findEpisodes(${SELECTED}, state: $state, stateKey: $key, horizon: $horizon, action: $action,
                 having: $having, text: $text, verdict: $verdict, limit: $limit, offset: $offset) {
      total episodes { ${SUMMARY} }
    }
  }`;

const LAST_LIST = "graphmem-list";

/** The address of the list that was last shown, if that was of this policy. */
export function lastList(policy) {
  const shown = JSON.parse(sessionStorage.getItem(LAST_LIST));
  return shown?.policy === policy ? shown : null;
}

export async function findEpisodes(address, limit, signal) {
  const { state, key, action, having, text, verdict } = address;
  const numbers = { limit, horizon: Number(address.horizon) || null, offset: Number(address.offset) || 0 };
  return (await request(FIND, { ...selection(address), state, key, action, having, text, verdict, ...numbers }, signal)).findEpisodes;
}

export async function showEpisodes(address, policy, signal) {
  const { total, episodes } = await findEpisodes(address, PAGE, signal);
  sessionStorage.setItem(LAST_LIST, JSON.stringify(address));
  const offset = Number(address.offset) || 0;
  const range = total > PAGE && episodes.length ? `${offset + 1} to ${offset + episodes.length} of ` : "";
  fill(
    "episodes",
    element("h2", {}, total ? `${range}${counted(total, "episode")}, newest first` : "No episode matches"),
    !total && remark("Take a filter off above, or search for fewer words."),
    episodeList(episodes),
    element(
      "p",
      { className: "links" },
      offset > 0 && link({ ...address, offset: Math.max(offset - PAGE, 0) }, "← Newer"),
      offset + PAGE < total && link({ ...address, offset: offset + PAGE }, "Older →"),
    ),
  );
}

export function ratingBadge({ rating, verdict }) {
  const word = verdict.toLowerCase();
  return element("span", { className: `badge ${word}` }, rating === null ? word : `${word} · ${figure(rating)}`);
}

/** A name that comes several times in a row stands once. */
function withCounts(names) {
  const starts = names.flatMap((name, i) => (name === names[i - 1] ? [] : i));
  return starts.map((start, i) => [names[start], (starts[i + 1] ?? names.length) - start]).map(([name, times]) => (times > 1 ? `${name} ×${times}` : name));
}

export function episodeList(episodes) {
  function item(episode) {
    const { id, actions, steps, step, startedAt, isChat } = episode;
    const title = episode.title || "(no request)";
    const names = actions.map((action) => (isChat && action === "respond" ? "reply" : shortened(action, 40)));
    const facts = [id ? shortened(id, 40) : "a step with no episode", counted(steps, isChat ? "turn" : "step"), moment(startedAt)];
    return element(
      "li",
      { className: "episode" },
      element("div", { className: "title" }, element("h3", {}, id ? link(toEpisode(id, step), title) : title), ratingBadge(episode)),
      element("p", { className: "path" }, withCounts(names).join(" → "), steps > actions.length && " → …"),
      remark([...facts, ...contextOf(episode, 3)].join(" · ")),
    );
  }
  return element("ol", {}, episodes.map(item));
}
