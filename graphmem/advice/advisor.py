"""A model's choices as the `Advice` that callers get."""

from collections.abc import Sequence
from functools import partial

from graphmem.advice.track_record import TrackRecords
from graphmem.models.choices import Choice
from graphmem.records.steps import Advice, with_track_record
from graphmem.replica.snapshot import Snapshot


def as_advice(snapshot: Snapshot, choices: Sequence[Choice]) -> list[Advice]:
    """The choices as `Advice`, whose track records are computed when they are first read."""
    records = TrackRecords(snapshot, choices)
    return [
        with_track_record(
            Advice(
                action=choice.action,
                value=choice.value,
                score=choice.score,
                mean_reward=choice.mean_reward,
                count=choice.count,
                support=choice.support,
                std_error=choice.std_error,
                exact=choice.exact,
                similarity=choice.similarity,
                evidence=[snapshot.table.ids[row] for row in choice.rows],
                worked=choice.worked,
                failed=choice.failed,
            ),
            partial(records.at, place),
        )
        for place, choice in enumerate(choices)
    ]
