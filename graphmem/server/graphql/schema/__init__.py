"""The GraphQL schema. Its resolvers only translate: they hand the API's own records to the executor.

`python -m graphmem.server.graphql.schema > schema/schema.graphql` writes it out.
"""

import strawberry
from graphql import GraphQLArgument, GraphQLInputField, GraphQLInputObjectType, GraphQLObjectType, Undefined
from strawberry.schema.config import StrawberryConfig

from graphmem.server.graphql.schema.descriptions import SCALARS
from graphmem.server.graphql.schema.mutation import Mutation
from graphmem.server.graphql.schema.query import Query

schema = strawberry.Schema(Query, Mutation, config=StrawberryConfig(scalar_map=SCALARS))._schema  # noqa: SLF001


def _drop_null_defaults() -> None:
    """Take `= null` off the schema's arguments, or it would be converted on every request.

    Python's `= None` only means that an argument may be left out.
    """
    inputs: list[GraphQLArgument | GraphQLInputField] = []
    for name, kind in schema.type_map.items():
        if isinstance(kind, GraphQLInputObjectType):
            inputs += kind.fields.values()
        elif isinstance(kind, GraphQLObjectType) and not name.startswith("__"):
            inputs += (argument for field in kind.fields.values() for argument in field.args.values())
    for each in inputs:
        if (each.default.value if each.default else each.default_value) is None:
            each.default, each.default_value = None, Undefined


_drop_null_defaults()
