"""Tools' schemas in the part of JSON Schema that all clients take: no unions, no null, no references."""

from typing import Any

Schema = dict[str, Any]


def for_input(schema: Schema) -> Schema:
    """The plain form of a tool's input schema, in which a value that may be null is simply optional."""
    return _plain(schema, schema.get("$defs", {}), gives_null=False)


def for_output(schema: Schema) -> Schema:
    """The plain form of an output schema. A value that may be null has no `type`, as clients check it."""
    return _plain(schema, schema.get("$defs", {}), gives_null=True)


def _plain(schema: Schema, named: dict[str, Schema], *, gives_null: bool) -> Schema:
    def inner(part: Schema) -> Schema:
        return _plain(part, named, gives_null=gives_null)

    plain = {
        keyword: value
        for keyword, value in schema.items()
        if keyword not in ("$defs", "title")
        and (keyword, value) not in (("default", None), ("additionalProperties", True))
    }
    if "$ref" in plain:
        return inner(named[plain.pop("$ref").rpartition("/")[2]] | plain)
    if "anyOf" in plain:
        (kind,) = (each for each in plain.pop("anyOf") if each != {"type": "null"})
        plain = inner(kind | plain)
        return {keyword: value for keyword, value in plain.items() if not (gives_null and keyword == "type")}
    if "description" in plain:  # A record's is its whole docstring, and a model pays for every word.
        plain["description"] = plain["description"].partition("\n\n")[0]
    if "items" in plain:
        plain["items"] = inner(plain["items"])
    if "properties" in plain:
        plain["properties"] = {name: inner(part) for name, part in plain["properties"].items()}
    return plain
