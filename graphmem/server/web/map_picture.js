// The map's picture. Each arrow runs through a label of its own, which the layout keeps clear of all others.

import { current, go } from "./address.js";
import { BASE_STYLE, boxed, canvasIn } from "./canvas.js";
import { colourScale, shortened } from "./display.js";
import { route } from "./routing.js";

const SMALLEST_READABLE_ZOOM = 0.65;
// Darker than the boxes' colours, since a thin line needs more contrast.
export const LINES = colourScale([0, 1], [[217, 95, 24], [150, 146, 136], [13, 148, 136]]);
const BOXES = colourScale([0, 1]);
const STYLE = [
  ...BASE_STYLE,
  { selector: "node", style: { "font-size": 14 } },
  { selector: "edge", style: { width: "data(width)", "line-color": "data(colour)", "target-arrow-color": "data(colour)", "arrow-scale": "data(head)" } },
  { selector: "edge.tail", style: { "target-arrow-shape": "none" } },
  { selector: "node.way", style: { "font-size": 13, "corner-radius": 9, "border-color": "data(border)" } },
  { selector: ".stop", style: { "background-color": "#1e293b", color: "white", "corner-radius": 14 } },
  { selector: ".faded", style: { opacity: 0.18 } },
  { selector: "node.chosen", style: { "border-width": 3, "border-color": "#1e293b" } },
];
const LAYOUT = { name: "dagre", fit: false, nodeSep: 14, edgeSep: 14, rankSep: 34, useDagreEdgeControlPoints: true, edgeWeight: (edge) => edge.data("episodes") };

let cy = null;
let drawnAs = null;
let chosenKey = null;

export const successShare = ({ succeeded, failed }) => (succeeded + failed ? succeeded / (succeeded + failed) : 0.5);

/** `chosen` is the node or edge to bring out, if there is one. `titleOf` gives the words for a part under the pointer. */
export function drawMap({ nodes, edges }, chosen, titleOf) {
  if (!cy) {
    cy = canvasIn("map-graph", STYLE, "node, edge", ({ title }) => title);
    cy.on("tap", ({ target }) => go({ ...current(), view: "map", having: target === cy ? null : target.data("key") }));
    cy.on("resize", frame);
    cy.on("mouseover mouseout", "node, edge", ({ target, type }) => highlight(type === "mouseover" ? target.data("key") : chosenKey));
    cy.autoungrabify(true);
  }
  // Choosing a part must not move the picture.
  if (drawnAs !== (drawnAs = JSON.stringify([nodes, edges]))) {
    cy.elements().remove();
    cy.resize();
    cy.add(elementsOf(nodes, edges, titleOf));
    cy.nodes((node) => node.hasClass("stop") && !node.degree()).remove();
    cy.layout(LAYOUT).run();
    route(cy);
    frame();
  }
  highlight((chosenKey = chosen?.key));
}

function elementsOf(nodes, edges, titleOf) {
  const elements = [];
  function add(part, data, classes) {
    elements.push({ data: { id: `e${elements.length}`, key: part.key, title: titleOf(part), ...data }, classes });
    return elements.at(-1).data.id;
  }
  const box = (text) => boxed(text, null, { size: 14, width: 190, padding: 10 });
  function addBox(node) {
    if (["START", "END"].includes(node.kind)) return add(node, box(node.label), "stop");
    const text = `${node.kind === "COMMAND" ? "$ " : ""}${shortened(node.label, 70)} (${node.episodes.toLocaleString("en")})`;
    return add(node, { ...box(text), colour: BOXES.colour(successShare(node)) });
  }
  const ids = new Map(nodes.map((node) => [node.key, addBox(node)]));
  const end = nodes.find(({ kind }) => kind === "END");
  const busiest = Math.max(...edges.filter(({ target }) => target !== end?.key).map(({ episodes }) => episodes), 1);
  for (const edge of edges) {
    const [count, colour] = [edge.episodes.toLocaleString("en"), LINES.colour(successShare(edge))];
    const label = boxed(edge.label ? `${shortened(edge.label, 40)} (${count})` : count, null, { size: 13, width: 150, padding: 2 });
    const way = add(edge, { ...label, width: label.width - 8, border: colour }, "way");
    // A planner's last actions would all crowd around one end, so each gets its own.
    const target = edge.label && edge.target === end?.key ? addBox({ ...end, ...edge, label: end.label, source: null }) : ids.get(edge.target);
    const width = 1.4 + 3.6 * Math.min(edge.episodes / busiest, 1);
    // A head grows with its line, and would be too small to see on a thin one.
    const line = { width, colour, head: 1.6 - 0.14 * width, episodes: edge.episodes };
    add(edge, { ...line, source: ids.get(edge.source), target: way }, "tail");
    add(edge, { ...line, source: way, target });
  }
  return elements;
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

function highlight(key) {
  cy.elements().removeClass("faded chosen");
  if (!key) return;
  const chosen = cy.elements((each) => each.data("key") === key).addClass("chosen");
  const ways = chosen.is(".way") ? chosen.filter(".way") : chosen.neighborhood(".way");
  cy.elements().not(chosen.union(ways.closedNeighborhood())).addClass("faded");
}
