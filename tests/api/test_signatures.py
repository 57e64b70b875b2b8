"""The surfaces take their arguments and fields from the API, so that a new one is not restated in each."""

import asyncio
import inspect
from collections.abc import Iterable
from dataclasses import dataclass, fields
from datetime import timedelta
from types import EllipsisType
from typing import Literal

import graphql
import pytest
import strawberry
import typer

import graphmem
from graphmem import Policy, PolicySettings, Question
from graphmem.cli import app
from graphmem.client import shapes
from graphmem.client.arguments import camel_case, parameters_of
from graphmem.mcp.server import build_server
from graphmem.server.graphql.schema import schema
from graphmem.server.graphql.schema.arguments import takes
from graphmem.server.graphql.schema.descriptions import gives, output
from graphmem.server.graphql.schema.mirrors import mirror_of

QUESTION = {field.name for field in fields(Question) if field.init}


@dataclass
class Visit:
    """A stay.

    Attributes:
        guests: The number of people.
            `None` until `check_in`.
    """

    id: str
    guests: int | None


def book(nights: int, names: Iterable[str] | None = None, wait: timedelta | EllipsisType | None = ...):
    """Book a room.

    Args:
        nights: How long it is held.

    Raises:
        nights: This is no argument's description.
    """


def test_each_surface_has_each_argument_of_a_question_and_of_advise():
    tools = asyncio.run(build_server(graphmem.connect("http://127.0.0.1:1")).list_tools())
    in_mcp = {tool.name: tool.input_schema["properties"] for tool in tools}
    options = {each.name for each in typer.main.get_command(app).commands["best"].params}
    assert options >= QUESTION - {"messages"}
    assert in_mcp["get_advice"].keys() >= QUESTION
    assert schema.query_type.fields["rankActions"].args.keys() >= set(map(camel_case, QUESTION))
    of_advise = {*inspect.signature(Policy.advise).parameters, "policy"} - {"self"}
    assert in_mcp["advise"].keys() == of_advise
    assert schema.mutation_type.fields["advise"].args.keys() == set(map(camel_case, of_advise))
    assert all(each.get("description") for tool in in_mcp.values() for each in tool.values())


def test_each_call_that_asks_takes_each_field_of_a_question_as_a_keyword():
    names = "rank_actions", "best_action", "successors", "predecessors", "plan", "why_no_plan", "explain"
    for call in [*(getattr(Policy, name) for name in names), graphmem.Episode.act]:
        assert inspect.signature(call).parameters.keys() >= QUESTION
        assert schema.query_type.fields[camel_case(call.__name__)].args.keys() >= set(
            map(camel_case, QUESTION)
        )


def test_graphql_reads_and_writes_each_setting():
    settings = {camel_case(field.name) for field in fields(PolicySettings)}
    assert schema.type_map["PolicySettings"].fields.keys() == settings
    assert schema.mutation_type.fields["configurePolicy"].args.keys() == settings | {"policy"}


def test_graphql_serves_fields_and_arguments_that_it_was_not_told_of():
    received = []

    @mirror_of(Visit)
    class Stay:
        id = "Its id."

    @output
    class Query:
        @gives(Stay)
        @takes(book)
        def book(self, arguments):
            received.append(arguments)
            return Visit("v", 2)

    small = strawberry.Schema(Query)._schema
    result = graphql.graphql_sync(
        small, "{ a: book(nights: 1) { guests } b: book(nights: 2, wait: 60) { id } }"
    )
    assert result.data == {"a": {"guests": 2}, "b": {"id": "v"}}
    assert [each["wait"] for each in received] == [..., timedelta(minutes=1)]
    stay, arguments = small.type_map["Stay"].fields, small.query_type.fields["book"].args
    assert [(str(each.type), each.description) for each in [*stay.values(), arguments["nights"]]] == [
        ("ID!", "Its id."),
        ("Int", "The number of people. Null until `checkIn`."),
        ("Int!", "How long it is held."),
    ]


def test_a_closed_set_with_no_enum_is_named():
    def paint(colour: Literal["red", "green"]): ...

    with pytest.raises(TypeError, match=r"colour .* enum_of"):
        takes(paint)(lambda arguments: None)


def test_the_client_sends_and_reads_what_it_was_not_told_of():
    assert [parameters_of(book)[name].type for name in ("nights", "names")] == ["Int", "[String!]"]
    assert shapes.of(list[Visit]).selection == " { id guests }"
    assert shapes.of(list[Visit]).read([{"id": "v", "guests": None}]) == [Visit("v", None)]
