// The whole policy at a glance. Whatever can be clicked in the picture is also a link in the lists beside it.

import { SELECTED, SELECTION, current, go, link, selection, toEpisodes } from "./address.js";
import { request } from "./api.js";
import { BASE_STYLE, boxed, canvasIn } from "./canvas.js";
import { byId, colourScale, counted, element, figure, fill, more, percent, remark, shortened } from "./display.js";
import { episodeList, findEpisodes } from "./episodes.js";

const NODES = 14;
const SMALLEST_READABLE_ZOOM = 0.55;
const TRAFFIC = "key label episodes succeeded failed meanReward";
const MAP = `
  query (${SELECTION}, $limit: Int!) {
    map(${SELECTED}, limit: $limit) { allNodes allEdges nodes { ${TRAFFIC} kind } edges { ${TRAFFIC} source target } }
  }`;
// Darker than the boxes' colours, since a thin line needs more contrast.
const LINES = colourScale([0, 1], [[217, 95, 24], [176, 172, 160], [13, 148, 136]]);
const BOXES = colourScale([0, 1]);
const STYLE = [
  ...BASE_STYLE,
  { selector: "edge", style: { width: "data(width)", "line-color": "data(colour)", "target-arrow-color": "data(colour)", "arrow-scale": 0.9 } },
  { selector: "edge:loop", style: { "loop-direction": "90deg", "loop-sweep": "25deg", "control-point-step-size": (edge) => 0.45 * edge.source().data("width") + 6 } },
  { selector: ".stop", style: { "background-color": "#1e293b", color: "white", "corner-radius": 14 } },
  { selector: ".faded", style: { opacity: 0.18 } },
  { selector: "node.chosen", style: { "border-width": 3, "border-color": "#1e293b" } },
];

let cy = null;
let drawnAs = null;

const successShare = ({ succeeded, failed }) => (succeeded + failed ? succeeded / (succeeded + failed) : null);

export async function showMap(address, policy, signal) {
  const variables = { ...selection(address), limit: Number(address.limit) || NODES };
  const [{ map }, found] = await Promise.all([
    request(MAP, variables, signal),
    address.having && findEpisodes(address, policy, 15, signal),
  ]);
  const labels = new Map(map.nodes.map(({ key, label }) => [key, shortened(label, 60)]));
  const nameOf = (part) => (part.source ? [labels.get(part.source), shortened(part.label, 40), labels.get(part.target)].filter(Boolean).join(" → ") : labels.get(part.key));
  draw(map, nameOf);
  const chosen = [...map.nodes, ...map.edges].find(({ key }) => key === address.having);
  highlight(chosen);
  const scale = element("i", { className: "scale" });
  scale.style.background = `linear-gradient(90deg, ${[0, 0.5, 1].map(LINES.colour)})`;
  const omitted = map.allEdges > map.edges.length ? `It shows ${map.edges.length} of ${counted(map.allEdges, "way")}. ` : "";
  fill("map-legend", element("span", {}, "all failed", scale, "all succeeded"), element("span", { className: "muted" }, `Wider is more used. ${omitted}Click a box or an arrow, or drag to pan.`));
  fill("map-list", chosen ? chosenPanel(chosen, nameOf(chosen), found, address) : lists(map, nameOf, address, policy));
  // On a phone the list is below the picture, and a tap would seem to do nothing.
  if (chosen) byId("map-list").querySelector(".links").scrollIntoView({ block: "nearest" });
}

function record(part) {
  const share = successShare(part);
  return `${counted(part.episodes, "episode")}${share === null ? "" : `, ${percent(share)} succeeded`}`;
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
    swatch.style.background = LINES.colour(successShare(part) ?? 0.5);
    return element("li", { className: "way" }, swatch, link({ ...address, having: part.key }, nameOf(part)), element("small", { className: "muted" }, record(part)));
  }
  const list = (title, parts) =>
    parts.length > 0 && element("section", {}, element("h2", {}, title), more(parts.map(item), 6, (some) => element("ol", {}, some)));
  if (!nodes.length) return element("section", {}, remark("No episode matches."));
  const reply = nodes.find(({ kind }) => kind === "REPLY");
  const worstFirst = (a, b) => b.failed - b.succeeded - (a.failed - a.succeeded) || b.episodes - a.episodes;
  return [
    list("Ways, the most failing first", edges.filter(({ source }) => source !== reply?.key).sort(worstFirst)),
    list(policy.isChat ? "Tools, the most used first" : "States, the most visited first", nodes.filter(({ kind }) => !["START", "END"].includes(kind))),
  ];
}

function draw({ nodes, edges }, nameOf) {
  if (!cy) {
    cy = canvasIn("map-graph", STYLE, "node, edge", ({ title }) => title);
    cy.on("tap", ({ target }) => go({ ...current(), view: "map", having: target === cy ? null : target.data("key") }));
    cy.on("resize", frame);
  }
  // Choosing a part must not move the picture.
  if (drawnAs === (drawnAs = JSON.stringify([nodes, edges]))) return;
  const ids = new Map(nodes.map(({ key }, i) => [key, `n${i}`]));
  const busiest = Math.max(...edges.filter(({ target }) => nodes.find(({ key }) => key === target).kind !== "END").map(({ episodes }) => episodes), 1);
  const vertices = nodes.map((node) => {
    const isStop = ["START", "END"].includes(node.kind);
    const text = shortened(node.kind === "COMMAND" ? `$ ${node.label}` : node.label, 70);
    const look = isStop ? {} : { colour: BOXES.colour(successShare(node) ?? 0.5), count: node.episodes.toLocaleString("en") };
    const data = { id: ids.get(node.key), key: node.key, title: `${node.label}\n${record(node)}`, text, ...look };
    return { data: { ...data, ...boxOf(data, "LR") }, classes: isStop ? "stop" : "" };
  });
  // A planner's last actions would all crowd their labels around one end, so each gets its own.
  const end = nodes.find(({ kind }) => kind === "END");
  function targetOf(edge) {
    if (!edge.label || edge.target !== end?.key) return ids.get(edge.target);
    const { data, classes } = vertices[nodes.indexOf(end)];
    vertices.push({ data: { ...data, id: `n${vertices.length}`, key: edge.key, title: record(edge) }, classes });
    return vertices.at(-1).data.id;
  }
  const arrows = edges.map((edge) => ({
    data: {
      source: ids.get(edge.source),
      target: targetOf(edge),
      key: edge.key,
      title: `${nameOf(edge)}\n${record(edge)}`,
      episodes: edge.episodes,
      width: 1.2 + 7 * Math.min(edge.episodes / busiest, 1),
      colour: LINES.colour(successShare(edge) ?? 0.5),
      ...(edge.label && { label: shortened(edge.label, 24) }),
    },
  }));
  cy.elements().remove();
  cy.resize();
  cy.add([...vertices, ...arrows]);
  cy.nodes((node) => node.hasClass("stop") && !node.degree()).remove();
  arrange();
}

/** Flat where the map runs downward, and narrow where it runs across. */
function boxOf({ text, count }, direction) {
  if (direction === "LR") return boxed(text, count, { size: 13, width: 130, padding: 12 });
  return boxed(count ? `${text} (${count})` : text, null, { size: 13, width: 220, padding: 10 });
}

/** Downward or across, whichever comes out larger. */
function arrange() {
  const isLabelled = cy.edges("[label]").nonempty();
  const layout = (rankDir) => {
    const gaps = rankDir === "TB" ? { nodeSep: 26, edgeSep: isLabelled ? 90 : 12, rankSep: isLabelled ? 56 : 30 } : { nodeSep: 18, edgeSep: 16, rankSep: isLabelled ? 140 : 64 };
    cy.nodes().forEach((node) => node.data(boxOf(node.data(), rankDir)));
    cy.elements().not(":loop").layout({ name: "dagre", rankDir, ...gaps, fit: false, useDagreEdgeControlPoints: true, edgeWeight: (edge) => edge.data("episodes") }).run();
    // Without the layout's bends, an arrow that skips a rank would seem to come from the box that it crosses.
    cy.edges().not(":loop").forEach((edge) => {
      const { controlPointWeights: weights, controlPointDistances: distances } = edge.scratch();
      edge.style({ "curve-style": "unbundled-bezier", "control-point-weights": weights, "control-point-distances": distances });
    });
    const { w, h } = cy.elements().boundingBox();
    return Math.min(cy.width() / w, cy.height() / h);
  };
  if (layout("TB") > layout("LR")) layout("TB");
  frame();
}

function frame() {
  cy.fit(16);
  const whole = cy.zoom();
  cy.zoom(Math.min(Math.max(whole, SMALLEST_READABLE_ZOOM), 1.25));
  cy.center();
  const [start] = cy.nodes().roots();
  if (whole >= SMALLEST_READABLE_ZOOM || !start) return;
  // Where it does not fit, it moves toward its start, as far as that leaves no empty margin.
  const [{ w, h }, { x, y }] = [cy.elements().renderedBoundingBox(), start.renderedPosition()];
  const shift = (place, size, room) => Math.sign(room / 2 - place) * Math.min(Math.abs(room / 2 - place), Math.max(size + 24 - room, 0) / 2);
  cy.panBy({ x: shift(x, w, cy.width()), y: shift(y, h, cy.height()) });
}

function highlight(part) {
  cy.elements().removeClass("faded chosen");
  if (!part) return;
  const chosen = cy.elements((each) => each.data("key") === part.key).addClass("chosen");
  cy.elements().not(part.kind ? chosen.closedNeighborhood() : chosen.union(chosen.connectedNodes())).addClass("faded");
}
