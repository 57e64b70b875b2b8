// Small charts. Each has its figures in words too, for those who cannot see it.

import { element, figure } from "./display.js";

function drawn(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.flat().filter(Boolean));
  return made;
}

/** From a value to its share of the way between the lowest and the highest of some. */
export function scaleOf(values) {
  const [lowest, highest] = [Math.min(...values), Math.max(...values)];
  return Object.assign((value) => (highest > lowest ? (value - lowest) / (highest - lowest) : 0.5), { lowest, highest });
}

/** A figure with its interval, on that scale. With `zero`, a mark shows where no effect would be. */
export function interval({ value, low, high }, scale, { zero = false } = {}) {
  const at = (number) => `${4 + 92 * scale(number)}%`;
  return drawn(
    "svg",
    { height: 16, "aria-hidden": true },
    drawn("line", { class: "track", x1: "4%", x2: "96%", y1: 8, y2: 8 }),
    value !== null && drawn("line", { class: "range", x1: at(low), x2: at(high), y1: 8, y2: 8 }),
    zero && drawn("line", { class: "zero", x1: at(0), x2: at(0), y1: 0, y2: 16 }),
    value !== null && drawn("circle", { cx: at(value), cy: 8, r: 4.5 }),
  );
}

/** A bar of how many succeeded, and how many failed. */
export function split(succeeded, failed) {
  function part(look, count) {
    const made = element("span", { className: `badge ${look}` }, `${count.toLocaleString("en")} ${look}`);
    made.style.flexGrow = count;
    return count > 0 && made;
  }
  return element("div", { className: "split-bar" }, part("succeeded", succeeded), part("failed", failed));
}

/** Rows of `{ name, value, low, high, note, isPlain }`, on one scale that includes `ends`. */
export function intervals(rows, { ends = [], format = figure } = {}) {
  const known = rows.filter(({ value }) => value !== null);
  const scale = scaleOf([...ends, ...known.flatMap(({ low, high }) => [low, high])]);
  const row = (each) =>
    element(
      "tr",
      { className: each.isPlain ? "plain" : "" },
      element("th", { scope: "row" }, each.name, each.note && element("small", { className: "muted" }, each.note)),
      element("td", {}, interval(each, scale)),
      element(
        "td",
        {},
        each.value === null ? "not rated" : format(each.value),
        each.value !== null && element("small", { className: "muted" }, `${format(each.low)} to ${format(each.high)}`),
      ),
    );
  return element("table", { className: "intervals" }, rows.map(row));
}

/** Points of `{ x, value, low, high, name, title, href, isMarked }`, joined in order. */
export function line(points, { height, label, ends = [] }) {
  const across = scaleOf(points.map(({ x }) => x));
  const up = scaleOf([...ends, ...points.flatMap(({ value, low = value, high = value }) => [low, high])]);
  const [x, y] = [(point) => `${2 + 96 * across(point.x)}%`, (value) => 10 + (height - 34) * (1 - up(value))];
  const levels = [...new Set([up.lowest, (up.lowest + up.highest) / 2, up.highest])];
  const dot = (point) =>
    drawn(
      "a",
      { href: point.href, "aria-label": point.title, ...(points.length > 12 && { tabindex: -1 }) },
      drawn("title", {}, point.title),
      point.low !== undefined && drawn("line", { class: "range", x1: x(point), x2: x(point), y1: y(point.low), y2: y(point.high) }),
      drawn("circle", { cx: x(point), cy: y(point.value), r: point.isMarked ? 6 : 4, class: point.isMarked ? "marked" : "" }),
    );
  const join = (point, i) =>
    drawn("line", { class: "join", x1: x(points[i]), y1: y(points[i].value), x2: x(point), y2: y(point.value) });
  const name = (point, anchor) => drawn("text", { x: x(point), y: height - 4, "text-anchor": anchor }, point.name);
  const picture = drawn(
    "svg",
    { height, role: "group", "aria-label": label },
    levels.map((level) => drawn("line", { class: "track", x1: 0, x2: "100%", y1: y(level), y2: y(level) })),
    levels.map((level) => drawn("text", { x: -6, y: y(level) + 4, "text-anchor": "end" }, figure(Number(level.toPrecision(2))))),
    points.slice(1).map(join),
    points.map(dot),
    name(points[0], "start"),
    points.length > 1 && name(points.at(-1), "end"),
  );
  return element("div", { className: "line-chart" }, picture);
}
