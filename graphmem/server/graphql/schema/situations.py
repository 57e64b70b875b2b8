"""Learned situations."""

from typing import Annotated

from strawberry import Parent, argument

import graphmem
from graphmem import checks
from graphmem.server.graphql.schema.descriptions import gives
from graphmem.server.graphql.schema.mirrors import mirror_of


@mirror_of(graphmem.Situation)
class Situation:
    """States that read and behave alike, as an analysis learned them."""

    text = "Its most typical wording."
    value = "The discounted return to expect after `bestAction`. Null: it was only reached."
    best_action = "The best of the actions tried there. Null: it was only reached."
    steps = "The number of steps taken there."

    @gives(list[str])
    @staticmethod
    def wordings(
        situation: Parent[graphmem.Situation],
        limit: Annotated[int | None, argument("How many to give. Null: all.")] = 100,
    ) -> list[str]:
        """Its states' texts, the more typical ones first."""
        return situation.wordings[: checks.optional_count("limit", limit)]

    @gives(int)
    @staticmethod
    def wording_count(situation: Parent[graphmem.Situation]) -> int:
        """How many wordings it has in all."""
        return len(situation.wordings)
