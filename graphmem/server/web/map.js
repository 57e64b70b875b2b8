// The whole policy at a glance. Whatever can be clicked in the picture is also a link in the lists beside it.

import { SELECTED, SELECTION, link, selection, toEpisodes } from "./address.js";
import { request } from "./api.js";
import { byId, counted, element, figure, fill, more, percent, remark, shortened } from "./display.js";
import { episodeList, findEpisodes } from "./episodes.js";
import { LINES, drawMap, successShare } from "./map_picture.js";

const NODES = 14;
const TRAFFIC = "key label episodes succeeded failed meanReward";
const MAP = `
  query (${SELECTION}, $limit: Int!) {
    map(${SELECTED}, limit: $limit) { allNodes allEdges nodes { ${TRAFFIC} kind } edges { ${TRAFFIC} source target } }
  }`;

const hasRatings = (parts) => parts.some(({ succeeded, failed }) => succeeded + failed);

/** The lower end of Wilson's 95% interval of the share that failed, so that 2 of 2 stands below 40 of 50. */
function surelyFailing({ succeeded, failed }) {
  const [rated, z] = [succeeded + failed, 1.96];
  return rated && (failed + z ** 2 / 2 - z * Math.sqrt((failed * succeeded) / rated + z ** 2 / 4)) / (rated + z ** 2);
}

export async function showMap(address, policy, signal) {
  const variables = { ...selection(address), limit: Number(address.limit) || NODES };
  const [{ map }, found] = await Promise.all([
    request(MAP, variables, signal),
    address.having && findEpisodes(address, 15, signal),
  ]);
  const labels = new Map(map.nodes.map(({ key, label }) => [key, shortened(label, 60)]));
  const nameOf = (part) => (part.source ? [labels.get(part.source), shortened(part.label, 40), labels.get(part.target)].filter(Boolean).join(" → ") : labels.get(part.key));
  const chosen = [...map.nodes, ...map.edges].find(({ key }) => key === address.having);
  drawMap(map, chosen, (part) => `${nameOf(part)}\n${record(part)}`);
  const scale = element("i", { className: "scale" });
  scale.style.background = `linear-gradient(90deg, ${[0, 0.5, 1].map(LINES.colour)})`;
  const omitted = map.allEdges > map.edges.length ? `It shows ${map.edges.length} of ${counted(map.allEdges, "path")}. ` : "";
  const hint = `An arrow points to what came next, and its number counts episodes. ${omitted}Point at a part to bring it out, click it for its episodes, or drag to pan.`;
  fill("map-legend", hasRatings(map.nodes) && element("span", {}, "all failed", scale, "all succeeded"), element("span", { className: "muted" }, hint));
  fill("map-list", chosen ? chosenPanel(chosen, nameOf(chosen), found, address) : lists(map, nameOf, address, policy));
  // On a phone the list is below the picture, and a tap would seem to do nothing.
  return chosen && (() => byId("map-list").querySelector(".links").scrollIntoView({ block: "nearest" }));
}

function record({ episodes, succeeded, failed }) {
  const rated = succeeded + failed;
  if (!rated) return counted(episodes, "episode");
  return `${failed.toLocaleString("en")} of ${counted(rated, rated < episodes ? "rated episode" : "episode")} failed (${percent(failed / rated)})`;
}

function chosenPanel(part, name, found, address) {
  return element(
    "section",
    {},
    link({ ...address, having: null }, "← The whole map"),
    element("h2", { className: "name" }, name),
    remark(record(part), part.meanReward !== null && ` · mean rating ${figure(part.meanReward)}`),
    element(
      "p",
      { className: "links" },
      link(toEpisodes(name, { having: part.key }), "List them all"),
      part.failed > 0 && link(toEpisodes(name, { having: part.key, verdict: "FAILED" }), `The ${part.failed.toLocaleString("en")} that failed`),
    ),
    episodeList(found.episodes),
  );
}

function lists({ nodes, edges }, nameOf, address, policy) {
  function item(part) {
    const swatch = element("i", { className: "swatch" });
    swatch.style.background = LINES.colour(successShare(part));
    return element("li", { className: "way" }, swatch, link({ ...address, having: part.key }, nameOf(part)), element("small", { className: "muted" }, record(part)));
  }
  const list = (title, parts, note) =>
    parts.length > 0 && element("section", {}, element("h2", {}, title), note && remark(note), more(parts.map(item), 6, (some) => element("ol", {}, some)));
  if (!nodes.length) return element("section", {}, element("h2", {}, "No episode matches"));
  const reply = nodes.find(({ kind }) => kind === "REPLY");
  const worstFirst = (a, b) => surelyFailing(b) - surelyFailing(a) || b.episodes - a.episodes;
  const ways = edges.filter(({ source }) => source !== reply?.key).sort(worstFirst);
  return [
    hasRatings(ways)
      ? list("Paths, worst first", ways, "These are the paths on the map. The order allows for luck, so a rarely taken path comes lower.")
      : list("Paths, the most used first", ways),
    list(policy.isChat ? "Tools, the most used first" : "States, the most visited first", nodes.filter(({ kind }) => !["START", "END"].includes(kind))),
  ];
}
