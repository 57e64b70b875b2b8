// The tokens of GraphQL and of JSON, which is near enough to it. Unfinished text has tokens too.

const PATTERNS = {
  space: /\s+/y,
  comment: /#.*/y,
  number: /-?\d[\w.+-]*/y,
  variable: /\$\w*/y,
  name: /\w+/y,
  mark: /\.{3}|[^]/uy,
};

/** Each token's `kind`, `text` and `start`. Together they are the whole source. */
export function* tokensOf(source) {
  for (let start = 0; start < source.length; ) {
    const [kind, end] = tokenAt(source, start);
    yield { kind, text: source.slice(start, end), start };
    start = end;
  }
}

export const isMeaningful = ({ kind }) => kind !== "space" && kind !== "comment";

function tokenAt(source, start) {
  if (source[start] === '"') return ["string", stringEnd(source, start)];
  for (const [kind, pattern] of Object.entries(PATTERNS)) {
    pattern.lastIndex = start;
    if (pattern.test(source)) return [kind, pattern.lastIndex];
  }
}

/** A pattern for a whole string would overflow the stack on one of some megabytes. */
function stringEnd(source, start) {
  const isBlock = source.startsWith('"""', start);
  const stop = isBlock ? /\\?"""/g : /\\.|"|(?=\n)/g;
  stop.lastIndex = start + (isBlock ? 3 : 1);
  for (let match; (match = stop.exec(source)); ) {
    if (!match[0].startsWith("\\")) return stop.lastIndex;
  }
  return source.length;
}
