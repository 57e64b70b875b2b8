"""Learned situations."""

from typing import Annotated

from strawberry import Parent, argument

from graphmem import checks
from graphmem.records import steps as records
from graphmem.server.graphql.schema.descriptions import doc, gives, output


@output
class Situation:
    """States that read and behave alike, as an analysis learned them."""

    text: str = doc("Its most typical wording.")
    value: float | None = doc(
        "The discounted return to expect after `bestAction`. Null: it was only reached."
    )
    best_action: str | None = doc("The best of the actions tried there. Null: it was only reached.")
    steps: int = doc("The number of steps taken there.")

    @gives(list[str])
    @staticmethod
    def wordings(
        situation: Parent[records.Situation],
        limit: Annotated[int | None, argument("How many to give. Null: all.")] = 100,
    ) -> list[str]:
        """Its states' texts, the more typical ones first."""
        return situation.wordings[: checks.optional_count("limit", limit)]

    @gives(int)
    @staticmethod
    def wording_count(situation: Parent[records.Situation]) -> int:
        """How many wordings it has in all."""
        return len(situation.wordings)
