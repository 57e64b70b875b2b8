// The picture: states as boxes, and between them the actions, each with an arrow for every outcome.

import { byId, figure, percent, shortened, signed } from "./display.js";
import { identity, moveIdentity } from "./neighbourhood.js";

const ACCENT = "#4338ca";
const GREY = "#9aa6b8";
const FONT = "Helvetica, Arial, sans-serif";
const SMALLEST_READABLE_ZOOM = 0.75;

const STYLE = [
  {
    selector: "node",
    style: {
      shape: "round-rectangle",
      label: "data(label)",
      width: "data(width)",
      height: "data(height)",
      color: "#1e293b",
      "font-family": FONT,
      "font-size": 13,
      "line-height": 1.25,
      "text-wrap": "wrap",
      "text-valign": "center",
      "background-color": "white",
      "border-width": 1,
      "border-color": GREY,
    },
  },
  { selector: "node[colour]", style: { "background-color": "data(colour)" } },
  { selector: ".action", style: { "corner-radius": 11, "font-size": 12 } },
  { selector: ".unexplored", style: { "border-style": "dashed" } },
  {
    selector: "edge",
    style: {
      width: 1.3,
      "curve-style": "bezier",
      "line-color": GREY,
      "target-arrow-color": GREY,
      "target-arrow-shape": "triangle",
      "font-family": FONT,
      "font-size": 11,
      color: "#475569",
      "text-background-color": "#f6f8fb",
      "text-background-opacity": 1,
      "text-background-padding": 1,
    },
  },
  { selector: "edge[label]", style: { label: "data(label)" } },
  { selector: "edge.choice", style: { "target-arrow-shape": "none" } },
  { selector: "edge.back", style: { "curve-style": "unbundled-bezier", "control-point-distances": 70 } },
  { selector: "edge.similar", style: { "line-style": "dashed" } },
  { selector: "edge.planned", style: { width: 3, "line-color": ACCENT, "target-arrow-color": ACCENT } },
  { selector: "node.planned", style: { "border-width": 2, "border-color": ACCENT } },
  { selector: ".action.planned", style: { "background-color": ACCENT, color: "white" } },
  { selector: ".here", style: { "border-width": 2.5, "border-color": "#1e293b", "border-style": "solid" } },
];

// An action stays next to its state, the plan runs straight, and a labelled arrow gets room for its label.
const LAYOUT = {
  name: "dagre",
  fit: false,
  nodeSep: 22,
  rankSep: 22,
  edgeWeight: (edge) => (edge.hasClass("choice") ? 20 : 1) * (edge.hasClass("planned") ? 4 : 1),
  minLen: (edge) => (edge.data("label") ? 2 : 1),
};

const ruler = document.createElement("canvas").getContext("2d");

/** The label and size of a box for a text, with `footer` as its last line. */
function boxed(text, footer, { size, width, padding }) {
  ruler.font = `${size}px ${FONT}`;
  const lines = [""];
  for (const word of text.match(/\S{1,20}\s*/gu) ?? []) {
    if (lines.at(-1) && ruler.measureText(lines.at(-1) + word.trim()).width > width) lines.push("");
    lines[lines.length - 1] += word;
  }
  const shown = [...lines.map((line) => line.trim()), ...(footer ? [footer] : [])];
  return {
    label: shown.join("\n"),
    width: Math.max(...shown.map((line) => ruler.measureText(line).width)) + 20,
    height: shown.length * size * 1.25 + padding,
  };
}

const stateBox = (text, footer) => boxed(shortened(text, 80), footer, { size: 13, width: 170, padding: 14 });
const actionBox = (text, reward) =>
  boxed(shortened(text, 40) + (reward ? ` (${reward})` : ""), null, { size: 12, width: 150, padding: 8 });

function elementsOf({ moves, here, start, path }, colour) {
  const elements = new Map();
  const planned = new Set(path.map(moveIdentity));
  const expanded = new Set(moves.map((move) => identity(move.state)));

  function add(name, data, ...classes) {
    if (!elements.has(name)) elements.set(name, { data: { id: `e${elements.size}`, ...data }, classes: [] });
    elements.get(name).classes.push(...classes.filter(Boolean));
    return elements.get(name).data.id;
  }
  function addState(state, mark) {
    const { text, value } = state;
    const data = value === null ? stateBox(text) : { ...stateBox(text, figure(value)), colour: colour(value) };
    return add(identity(state), { ...data, state }, "state", mark, !expanded.has(identity(state)) && "unexplored");
  }
  const link = (source, target, data, ...classes) => add(`${source}>${target}`, { source, target, ...data }, ...classes);

  function linkAlike(state, other) {
    if (identity(state) !== identity(other)) link(addState(state), addState(other), { label: "is like" }, "similar");
  }

  addState(here, "here");
  linkAlike(here, start);
  // A plan that borrows an action goes on from a similar state that tried it.
  path.forEach((move, i) => linkAlike(i ? path[i - 1].nextState : here, move.state));
  for (const move of moves) {
    const mark = planned.has(moveIdentity(move)) && "planned";
    const source = addState(move.state, mark);
    const [reward, isCertain] = [signed(move.meanReward), move.probability === 1];
    const action = add(`${source} ${move.action}`, actionBox(move.action, isCertain && reward), "action", mark);
    link(source, action, {}, "choice", mark);
    const ending = { ...actionBox(move.unfinished ? "unfinished" : "end"), colour: "#e9edf3" };
    const target = move.nextState ? addState(move.nextState, mark) : add(`${action}.`, ending, "action");
    link(action, target, isCertain ? {} : { label: `${reward} · ${percent(move.probability)}` }, mark);
  }
  return [...elements.values()];
}

export class Graph {
  constructor(walkTo) {
    const container = byId("graph");
    this.cy = cytoscape({ container, style: STYLE, minZoom: 0.15, maxZoom: 2.5, autounselectify: true });
    this.cy.on("tap", ".state", ({ target }) => walkTo(target.data("state")));
    this.cy.on("mouseover mouseout", ".state", ({ target, type }) => {
      container.classList.toggle("over-state", type === "mouseover");
      container.title = type === "mouseover" ? shortened(target.data("state").text, 600) : "";
    });
    this.cy.on("resize", () => this.frame());
  }

  clear() {
    this.cy.elements().remove();
    byId("legend").hidden = true;
  }

  draw(answer, { lowest, middle, highest, colour }) {
    this.clear();
    if (!answer.start) return;
    byId("legend").hidden = false;
    byId("lowest").textContent = figure(lowest);
    byId("highest").textContent = figure(highest);
    byId("scale").style.background = `linear-gradient(90deg, ${[lowest, middle, highest].map(colour)})`;
    byId("graph-note").textContent =
      `${answer.partial ? "Only the best and likeliest moves. " : ""}Rewards are in brackets. Click a state to walk on.`;
    this.cy.add(elementsOf(answer, colour));
    this.cy.layout(LAYOUT).run();
    // An arrow that leads back up bends, so as not to lie on those that lead down.
    this.cy.edges((edge) => edge.target().position("y") < edge.source().position("y")).addClass("back");
    this.frame();
  }

  /** Show all of it if it stays readable, and else the part around the situation. */
  frame() {
    const { cy } = this;
    if (cy.elements().empty()) return;
    cy.fit(20);
    const zoom = cy.zoom();
    cy.zoom(Math.min(Math.max(zoom, SMALLEST_READABLE_ZOOM), 1.15));
    cy.center();
    if (zoom >= SMALLEST_READABLE_ZOOM) return;
    const [whole, here] = [cy.elements().renderedBoundingBox(), cy.$(".here").renderedBoundingBox()];
    cy.panBy({
      x: whole.w > cy.width() ? cy.width() / 2 - (here.x1 + here.x2) / 2 : 0,
      y: whole.h > cy.height() ? 20 - here.y1 : 0,
    });
  }
}
