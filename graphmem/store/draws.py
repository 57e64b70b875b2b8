"""The lessons that were retrieved for a chat, as its record keeps them."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from graphmem import checks
from graphmem.store.documents import EpisodeRecord
from graphmem.store.soundness import UNSOUND


class Credit(NamedTuple):
    """The `rating` that a lesson has had for a chat, after so many `corrections`.

    `block` is the block of its trial that counts it, and `faded` what its facts had just before the feedback.
    While it `is_due`, the lesson may still have the `earlier` rating, or none.
    """

    rating: float
    block: int
    faded: float
    corrections: int = 0
    earlier: float | None = None
    is_due: bool = True


class Draw(NamedTuple):
    """A lesson that had that `chance` of being shown to a chat.

    An `opening` says that it was for a later chat under the record's id, which has no turn yet.
    """

    lesson: str
    opening: int = 0
    chance: float = 1.0
    is_shown: bool = True
    credit: Credit | None = None


def draws_of(record: EpisodeRecord) -> list[Draw]:
    """The record's draws. Damage costs the lessons one rating, and does not cost the chat its own."""
    try:
        return [_checked(Draw(**each)) for each in json.loads(record.lessons)]
    except UNSOUND:
        return []


def with_draws(record: EpisodeRecord, draws: Sequence[Draw]) -> EpisodeRecord:
    listed = [each._asdict() | {"credit": each.credit and each.credit._asdict()} for each in draws]
    return replace(record, lessons=json.dumps(listed))


def _checked(draw: Any) -> Draw:
    lesson, opening, chance, is_shown, credit = draw
    if credit is not None:
        rating, block, faded, corrections, earlier, is_due = Credit(**credit)
        ratings = (
            checks.reward("rating", rating),
            None if earlier is None else checks.reward("earlier", earlier),
        )
        credit = Credit(ratings[0], int(block), float(faded), int(corrections), ratings[1], bool(is_due))
    return Draw(
        checks.name("lesson", lesson), int(opening), checks.share("chance", chance), bool(is_shown), credit
    )
