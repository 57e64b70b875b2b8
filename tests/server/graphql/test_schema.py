from pathlib import Path

import graphql

from graphmem.server.graphql.schema import schema

OURS = [kind for name, kind in schema.type_map.items() if not name.startswith("__")]


def test_the_checked_in_schema_is_the_one_served():
    written = (Path(__file__).parents[3] / "schema/schema.graphql").read_text()
    cure = "Run: python -m graphmem.server.graphql.schema > schema/schema.graphql"
    assert written == graphql.print_schema(schema) + "\n", cure


def test_every_type_field_argument_and_value_has_a_description():
    described = {kind.name: kind for kind in OURS}
    for kind in OURS:
        for name, member in (getattr(kind, "fields", None) or getattr(kind, "values", {})).items():
            described[f"{kind.name}.{name}"] = member
            described |= {f"{kind.name}.{name}({a})": arg for a, arg in getattr(member, "args", {}).items()}
    assert len(described) > 300
    assert [name for name, each in described.items() if not each.description] == []


def test_whatever_takes_a_state_takes_its_key_or_messages():
    takers = [kind.fields for kind in OURS if graphql.is_input_object_type(kind)]
    takers += [field.args for kind in OURS if graphql.is_object_type(kind) for field in kind.fields.values()]
    takers = [names for names in takers if names.keys() & {"state", "text"} and "when" not in names]
    assert len(takers) > 10
    assert all(names.keys() >= {"stateKey", "messages"} for names in takers)


def test_introspection_gives_the_whole_schema(api):
    served = graphql.build_client_schema(api.post(graphql.get_introspection_query()).json()["data"])
    assert graphql.print_schema(served) == graphql.print_schema(schema)
