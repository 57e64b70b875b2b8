// What the schema allows at a place in a query.

import { innerName, notation } from "./schema.js";
import { isMeaningful, tokensOf } from "./tokens.js";

const ROOTS = { query: "Query", mutation: "Mutation" };

/** The names that could follow `source`, each with its `hint` and the `text` to put in place of the `begun` word. */
export function suggestionsAfter(source, types) {
  const tokens = [...tokensOf(source)];
  if (["comment", "string", "variable", "number"].includes(tokens.at(-1)?.kind)) return { begun: "", suggestions: [] };
  const begun = tokens.at(-1)?.kind === "name" ? tokens.pop().text : "";
  const place = ({ name }) => name.toLowerCase().indexOf(begun.toLowerCase());
  const suggestions = allowedAfter(tokens.filter(isMeaningful), types)
    .filter((each) => place(each) === 0 || (place(each) > 0 && begun.length > 2))
    .sort((a, b) => (b.name === begun) - (a.name === begun) || place(a) - place(b));
  return { begun, suggestions };
}

function allowedAfter(tokens, types) {
  const typeOf = (member) => member?.type && types.get(innerName(member.type));
  // One scope for each open bracket: the `members` that it may name, and the `member` that it named last.
  const scopes = [];
  let [previous, condition] = ["", null];
  for (const { kind, text } of tokens) {
    const scope = scopes.at(-1);
    if (text === "{") {
      const isInput = scope?.isInput;
      const type = isInput ? typeOf(scope.member) : (types.get(condition ?? (scope ? "" : "Query")) ?? typeOf(scope?.member));
      scopes.push({ members: type?.members ?? [], isInput });
      if (!isInput) condition = null;
    } else if (text === "(") {
      scopes.push({ members: scope?.member?.args ?? [], isInput: true });
    } else if (text === "[") {
      scopes.push({ members: [], member: scope?.member, isInput: true, isList: true });
    } else if (kind === "mark" && "})]".includes(text)) {
      scopes.pop();
    } else if (kind === "name" && previous !== "@") {
      if (previous === "on" && !scope?.isInput) condition = text;
      else if (!scope) condition ??= ROOTS[text];
      else if (!expectsValue(scope, previous)) scope.member = scope.members.find(({ name }) => name === text);
    }
    previous = text;
  }

  const scope = scopes.at(-1);
  if (!scope || ["@", "...", "on"].includes(previous)) return [];
  if (!expectsValue(scope, previous)) {
    return scope.members.map(({ name, type }) => ({ name, hint: type ? notation(type) : "", text: scope.isInput ? `${name}: ` : name }));
  }
  const type = typeOf(scope.member);
  return type?.kind === "ENUM" ? type.members.map(({ name }) => ({ name, hint: type.name, text: name })) : [];
}

const expectsValue = (scope, previous) => scope.isList || (scope.isInput && previous === ":");
