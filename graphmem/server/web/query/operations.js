// The operations of a GraphQL document.

import { isMeaningful, tokensOf } from "./tokens.js";

export function operationNames(source) {
  const names = [];
  let [depth, previous] = [0, ""];
  for (const token of tokensOf(source)) {
    if (!isMeaningful(token)) continue;
    if (token.text === "{" || token.text === "(") depth++;
    else if (token.text === "}" || token.text === ")") depth--;
    else if (depth === 0 && token.kind === "name" && ["query", "mutation"].includes(previous)) names.push(token.text);
    previous = token.text;
  }
  return names;
}
