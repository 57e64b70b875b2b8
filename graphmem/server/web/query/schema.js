// The schema, from introspection.

import { request } from "../api.js";

const INTROSPECTION = `{
  __schema {
    types {
      kind name description
      fields { name description type { ...Type } args { ...Input } }
      inputFields { ...Input }
      enumValues { name description }
    }
  }
}
fragment Input on __InputValue { name description defaultValue type { ...Type } }
fragment Type on __Type { kind name ofType { kind name ofType { kind name ofType { kind name ofType { kind name ofType { kind name } } } } } }`;

/** The types by name. A type's `members` are its fields, its input fields or its values. */
export async function loadTypes() {
  const { types } = (await request(INTROSPECTION)).__schema;
  return new Map(
    types
      .filter(({ name }) => !name.startsWith("__"))
      .map(({ fields, inputFields, enumValues, ...type }) => [type.name, { ...type, members: fields ?? inputFields ?? enumValues ?? [] }]),
  );
}

/** The name inside a type's lists and non-nulls. */
export const innerName = (type) => type.name ?? innerName(type.ofType);

/** A type as GraphQL writes it, such as `[Advice!]!`. */
export const notation = ({ kind, name, ofType }) => name ?? (kind === "LIST" ? `[${notation(ofType)}]` : `${notation(ofType)}!`);
