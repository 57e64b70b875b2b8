"""Queries as parsed, measured and validated documents, made once for each distinct text."""

import functools
from typing import NamedTuple

import graphql
from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLError,
    GraphQLSchema,
    InlineFragmentNode,
    OperationDefinitionNode,
    SelectionSetNode,
)
from graphql.validation.rules import overlapping_fields_can_be_merged
from graphql.validation.validate import ValidationAbortedError

from graphmem.server.config import ServerConfig
from graphmem.server.errors import LimitError, past_limit

# Clients repeat short queries with other variables. A long one has its data written into it.
_CACHED_QUERIES = 128
_CACHED_LENGTH = 4096

# graphql-core compares repeated fields in pairs, and its own budget for that lasts over a second.
# It has this one setting for the whole process.
overlapping_fields_can_be_merged.MAX_COMPLEXITY_BUDGET = 50_000


class InvalidQueryError(Exception):
    """A query does not parse, or does not fit the schema."""

    def __init__(self, errors: list[GraphQLError]) -> None:
        self.errors = errors


class Size(NamedTuple):
    """The size of a selection, with each fragment counted wherever it is spread."""

    depth: int = 0
    fields: int = 0
    aliases: int = 0


class Documents:
    """Prepares queries for execution, and keeps the latest short ones."""

    def __init__(self, schema: GraphQLSchema, config: ServerConfig) -> None:
        self._schema, self._config = schema, config
        self._cached = functools.lru_cache(_CACHED_QUERIES)(self._prepare)

    def prepared(self, query: str) -> DocumentNode:
        """The query's validated document. Raises `LimitError` or `InvalidQueryError`."""
        return self._cached(query) if len(query) <= _CACHED_LENGTH else self._prepare(query)

    def _prepare(self, query: str) -> DocumentNode:
        config = self._config
        if len(query) > config.max_query_length:
            what = "The query's length (data belongs in variables)"
            raise past_limit(what, config.max_query_length, "max_query_length")
        try:
            document = graphql.parse(
                query, max_tokens=config.max_query_tokens, allow_empty_selection_sets=False
            )
            self._check_size(document)
            errors = graphql.validate(self._schema, document, max_errors=20)
        except (GraphQLError, RecursionError) as error:
            if isinstance(error, RecursionError) or "too deeply" in error.message:
                raise past_limit("The query's nesting", config.max_query_depth, "max_query_depth") from None
            if f"{config.max_query_tokens} tokens" in error.message:
                what = "The query's number of tokens (data belongs in variables)"
                raise past_limit(what, config.max_query_tokens, "max_query_tokens") from None
            errors = [error]
        # Past that budget, graphql-core gives up without saying why.
        if len(errors) == 1 and isinstance(errors[0], ValidationAbortedError):
            raise LimitError("The query repeats its fields too often to be validated. Ask for each once.")
        if errors:
            raise InvalidQueryError(errors)
        return document

    def _check_size(self, document: DocumentNode) -> None:
        """Refuse a document that is too large. Call it before validation, whose time grows faster."""
        size, config = _size_of(document), self._config
        for what, found, setting in (
            ("depth", size.depth, "max_query_depth"),
            ("number of aliases", size.aliases, "max_aliases"),
            ("number of fields", size.fields, "max_query_fields"),
        ):
            if found > (limit := getattr(config, setting)):
                raise past_limit(f"The query's {what}", limit, setting)


def _size_of(document: DocumentNode) -> Size:
    fragments = {
        each.name.value: each.selection_set
        for each in document.definitions
        if isinstance(each, FragmentDefinitionNode)
    }
    known: dict[str, Size] = {}

    def of_fragment(name: str) -> Size:
        if name not in known:
            known[name] = Size()  # Validation refuses a fragment that spreads itself.
            known[name] = of_selection(fragments.get(name))
        return known[name]

    def of_selection(selection: SelectionSetNode | None) -> Size:
        sizes = []
        for node in selection.selections if selection else ():
            if isinstance(node, FieldNode):
                inner = of_selection(node.selection_set)
                sizes.append(Size(inner.depth + 1, inner.fields + 1, inner.aliases + bool(node.alias)))
            elif isinstance(node, FragmentSpreadNode):
                sizes.append(of_fragment(node.name.value))
            elif isinstance(node, InlineFragmentNode):
                sizes.append(of_selection(node.selection_set))
        return _together(sizes)

    operations = (each for each in document.definitions if isinstance(each, OperationDefinitionNode))
    sizes = [of_selection(operation.selection_set) for operation in operations]
    return _together(sizes + [of_fragment(name) for name in fragments.keys() - known.keys()])


def _together(sizes: list[Size]) -> Size:
    return Size(
        max((size.depth for size in sizes), default=0),
        sum(size.fields for size in sizes),
        sum(size.aliases for size in sizes),
    )
