// Lists of episodes.

import { SELECTED, SELECTION, link, selection, toEpisode } from "./address.js";
import { request } from "./api.js";
import { byId, counted, element, figure, fill, moment, remark, shortened } from "./display.js";
import { askedOf } from "./question.js";

const PAGE = 30;
export const SUMMARY = "id isChat startedAt rating verdict steps opening actions context step";
const FIND = `
  query (${SELECTION}, $state: String, $key: String, $messages: JSON, $horizon: Int, $action: String, $having: String,
         $text: String, $verdict: RunVerdict, $limit: Int!, $offset: Int!) {
    findEpisodes(${SELECTED}, state: $state, stateKey: $key, messages: $messages, horizon: $horizon, action: $action,
                 having: $having, text: $text, verdict: $verdict, limit: $limit, offset: $offset) {
      total episodes { ${SUMMARY} }
    }
  }`;

export async function findEpisodes(address, policy, limit, signal) {
  const { action, having, text, verdict } = address;
  const asked = address.state || address.key ? askedOf(address, policy) : {};
  const variables = { ...selection(address), ...asked, action, having, text, verdict, limit, offset: Number(address.offset) || 0 };
  return (await request(FIND, variables, signal)).findEpisodes;
}

export async function showEpisodes(address, policy, signal) {
  const { total, episodes } = await findEpisodes(address, policy, PAGE, signal);
  const offset = Number(address.offset) || 0;
  const range = total > PAGE && episodes.length ? `${offset + 1} to ${offset + episodes.length} of ` : "";
  fill(
    "episodes",
    element("h2", { role: "status" }, total ? `${range}${counted(total, "episode")}, newest first` : "No episode matches"),
    episodeList(episodes),
    element(
      "p",
      { className: "links" },
      offset > 0 && link({ ...address, offset: Math.max(offset - PAGE, 0) }, "← Newer"),
      offset + PAGE < total && link({ ...address, offset: offset + PAGE }, "Older →"),
    ),
  );
  byId("episodes").scrollIntoView();
}

export function ratingBadge({ rating, verdict }) {
  const word = verdict.toLowerCase();
  return element("span", { className: `badge ${word}` }, rating === null ? word : `${word} · ${figure(rating)}`);
}

export function contextOf({ context }, most = Infinity) {
  const items = Object.entries(context).slice(0, most);
  return items.map(([name, value]) => shortened(`${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`, 70));
}

/** A name that comes several times in a row stands once. */
function withCounts(names) {
  const starts = names.flatMap((name, i) => (name === names[i - 1] ? [] : i));
  return starts.map((start, i) => [names[start], (starts[i + 1] ?? names.length) - start]).map(([name, times]) => (times > 1 ? `${name} ×${times}` : name));
}

export function episodeList(episodes) {
  function item(episode) {
    const { id, opening, actions, steps, step, startedAt, isChat } = episode;
    const title = shortened(opening || "(no request)", 200);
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
