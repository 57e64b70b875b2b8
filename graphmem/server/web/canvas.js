// What the two pictures of graphs share.

import { byId, shortened } from "./display.js";

const GREY = "#9aa6b8";
const FONT = "Helvetica, Arial, sans-serif";

export const BASE_STYLE = [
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
];

const ruler = document.createElement("canvas").getContext("2d");

/** The label and size of a box for a text, with `footer` as its last line. */
export function boxed(text, footer, { size, width, padding }) {
  ruler.font = `${size}px ${FONT}`;
  const lines = [""];
  for (const word of text.match(/[^\s_]{1,20}[\s_]*|_+/gu) ?? []) {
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

/** `titleOf` gets the data of a `clickable` element that the pointer is over. */
export function canvasIn(id, style, clickable, titleOf) {
  const container = byId(id);
  const cy = cytoscape({ container, style, minZoom: 0.15, maxZoom: 2.5, autounselectify: true });
  cy.on("mouseover mouseout", clickable, ({ target, type }) => {
    container.classList.toggle("over-part", type === "mouseover");
    container.title = type === "mouseover" ? shortened(titleOf(target.data()), 600) : "";
  });
  return cy;
}
