"""Learned situations."""

from typing import Annotated

from strawberry import Parent, argument

import graphmem
from graphmem import checks
from graphmem.server.graphql.schema.descriptions import gives
from graphmem.server.graphql.schema.mirrors import mirror_of


@mirror_of(graphmem.Situation)
class Situation:
    """A group of states that mean the same in different words, as an analysis learned it."""

    @gives(list[str])
    @staticmethod
    def wordings(
        situation: Parent[graphmem.Situation],
        limit: Annotated[int | None, argument("The most texts to give. Null gives all.")] = 100,
    ) -> list[str]:
        """The states' texts, the more typical ones first."""
        return situation.wordings[: checks.optional_count("limit", limit)]

    @gives(int)
    @staticmethod
    def wording_count(situation: Parent[graphmem.Situation]) -> int:
        """The number of wordings in all."""
        return len(situation.wordings)
