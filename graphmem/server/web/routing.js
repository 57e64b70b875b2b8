// Routes the edges of a downward layout through the gaps between its rows, so that none passes behind a box.

// How far an edge runs straight as it leaves a row, and as it enters one with its head.
const LEAVING = 5;
const ENTERING = 13;
const PORT_GAP = 16;

/** Call it after dagre's layout with `useDagreEdgeControlPoints`. */
export function route(cy) {
  const rows = [...Map.groupBy(cy.nodes().toArray(), (node) => node.position("y"))]
    .map(([y, nodes]) => ({ y, half: Math.max(...nodes.map((node) => node.outerHeight())) / 2 }))
    .sort((a, b) => a.y - b.y);
  const paths = cy.edges().map((edge) => ({ edge, stops: stopsOf(edge, rows) }));
  spreadPorts(paths);
  for (const { edge, stops } of paths) {
    const [first, last] = [stops[0], stops.at(-1)];
    const down = Math.sign(last.y - first.y);
    const corners = stops.flatMap(({ x, y, half }, i) => [
      ...(i > 0 ? [{ x, y: y - down * (half + (i === stops.length - 1 ? ENTERING : LEAVING)) }] : []),
      ...(i < stops.length - 1 ? [{ x, y: y + down * (half + LEAVING) }] : []),
    ]);
    const bends = corners.filter(({ x }, i) => x !== (corners[i - 1] ?? first).x || x !== (corners[i + 1] ?? last).x);
    const port = ({ node, x }, side) => `${x - node.position("x")}px ${(side * node.outerHeight()) / 2}px`;
    edge.style({ "source-endpoint": port(first, down), "target-endpoint": port(last, -down), ...segments(edge, bends) });
  }
}

/** Where an edge crosses each row. The layout tells that only as a distance from the straight line between its ends. */
function stopsOf(edge, rows) {
  const [from, to] = [edge.source().position(), edge.target().position()];
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const crossed = rows.filter(({ y }) => (y - from.y) * (y - to.y) <= 0);
  // It has a point in each gap too.
  const distanceAt = (row) => edge.scratch("controlPointDistances")[2 * row - 1] ?? 0;
  const stops = (dy > 0 ? crossed : crossed.reverse()).map((row, i) => ({ ...row, x: from.x + ((row.y - from.y) * dx - distanceAt(i) * Math.hypot(dx, dy)) / dy }));
  Object.assign(stops[0], { node: edge.source(), x: from.x });
  Object.assign(stops.at(-1), { node: edge.target(), x: to.x });
  return stops;
}

/** The edges at one side of a box meet it side by side, in the order in which they run on. */
function spreadPorts(paths) {
  const ends = paths.flatMap(({ stops }) => [[stops[0], stops[1]], [stops.at(-1), stops.at(-2)]]).map(([end, next]) => ({ end, toward: next.x, isBelow: next.y > end.y }));
  for (const side of Map.groupBy(ends, ({ end, isBelow }) => `${end.node.id()} ${isBelow}`).values()) {
    const gap = Math.min(PORT_GAP, side[0].end.node.width() / side.length);
    side.sort((a, b) => a.toward - b.toward).forEach(({ end }, i) => (end.x += gap * (i - (side.length - 1) / 2)));
  }
}

function segments(edge, bends) {
  if (!bends.length) return { "curve-style": "straight" };
  const [from, to] = [edge.source().position(), edge.target().position()];
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  return {
    "curve-style": "round-segments",
    "segment-radii": 8,
    "edge-distances": "node-position",
    "segment-weights": bends.map(({ x, y }) => ((x - from.x) * dx + (y - from.y) * dy) / (dx ** 2 + dy ** 2)),
    "segment-distances": bends.map(({ x, y }) => ((y - from.y) * dx - (x - from.x) * dy) / Math.hypot(dx, dy)),
  };
}
