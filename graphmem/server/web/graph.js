// The picture: states as boxes, and between them the actions, each with an arrow for every outcome.

import { BASE_STYLE, boxed, canvasIn } from "./canvas.js";
import { byId, figure, percent, shortened, signed } from "./display.js";
import { identity, moveIdentity } from "./neighbourhood.js";

const ACCENT = "#4338ca";
const SMALLEST_READABLE_ZOOM = 0.75;

const STYLE = [
  ...BASE_STYLE,
  { selector: ".action", style: { "corner-radius": 11, "font-size": 12 } },
  { selector: ".unexplored", style: { "border-style": "dashed" } },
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
    if (identity(state) !== identity(other)) link(addState(state), addState(other), { label: "is similar to" }, "similar");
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
    this.cy = canvasIn("graph", STYLE, ".state", ({ state }) => state.text);
    this.cy.on("tap", ".state", ({ target }) => walkTo(target.data("state")));
    this.cy.on("resize", () => this.frame());
  }

  clear() {
    this.cy.elements().remove();
    byId("legend").hidden = true;
  }

  draw(answer, { lowest, middle, highest, colour }) {
    this.clear();
    if (!answer.start || lowest > highest) return;
    byId("legend").hidden = false;
    this.cy.resize();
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
