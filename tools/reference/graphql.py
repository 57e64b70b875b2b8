"""The page of the GraphQL schema. A test holds the schema's file to the server's code."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import graphql

from tools.reference.markdown import anchor, item, listed, typed

_SCHEMA = Path(__file__).parents[2] / "schema" / "schema.graphql"


def page() -> Iterator[str]:
    schema = graphql.build_schema(_SCHEMA.read_text(encoding="utf-8"))
    roots = {"Queries": schema.query_type, "Mutations": schema.mutation_type}
    types = {
        name: kind
        for name, kind in sorted(schema.type_map.items())
        if kind.ast_node and kind not in roots.values()
    }
    links = {name: f"#{anchor(name)}" for name in types}
    yield "# GraphQL schema"
    yield (
        "This is [schema/schema.graphql](../../../schema/schema.graphql) as a page. "
        "[The guide to GraphQL](../graphql.md) has examples, and explains errors and paging."
    )
    for title, root in roots.items():
        yield f"## {title}"
        yield root.description
        for name, field in sorted(root.fields.items()):
            yield f"### `{root.name}.{name}`"
            yield field.description
            yield from listed("Arguments", _fields(field.args, links))
            yield f"**Returns:** {typed(str(field.type), links)}"
    yield "## Types"
    for name, kind in types.items():
        yield f"### `{name}`"
        yield kind.description
        if graphql.is_enum_type(kind):
            yield from listed(
                "Values", (item(name, [], each.description) for name, each in kind.values.items())
            )
        else:
            title = "Input fields" if graphql.is_input_object_type(kind) else "Fields"
            yield from listed(title, _fields(getattr(kind, "fields", {}), links))


def _fields(fields: Mapping[str, Any], links: Mapping[str, str]) -> Iterator[str]:
    for name, field in fields.items():
        default = getattr(field.ast_node, "default_value", None)
        shown = default and graphql.print_ast(default)
        facts = [
            typed(str(field.type), links),
            None if shown in (None, "null") else f"default `{shown}`",
            field.deprecation_reason and f"deprecated: {field.deprecation_reason}",
        ]
        yield item(name, facts, field.description)
        yield from (f"    {line}" for line in _fields(getattr(field, "args", {}), links))
