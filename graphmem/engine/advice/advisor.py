"""A model's choices as the `Advice` that callers get."""

from collections.abc import Sequence
from functools import partial

from graphmem.engine.advice.track_record import TrackRecords
from graphmem.engine.runtime.snapshot import Snapshot
from graphmem.learning.choices import Choice
from graphmem.records import Advice, with_track_record


def as_advice(snapshot: Snapshot, choices: Sequence[Choice]) -> list[Advice]:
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
            ),
            partial(records.at, place),
        )
        for place, choice in enumerate(choices)
    ]
