"""A model's choices as the `Advice` that callers get."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from graphmem.advice.outlooks import Pending
from graphmem.advice.track_record import TrackRecords
from graphmem.models.choices import Choice
from graphmem.records.steps import Advice, with_deferred, with_track_record
from graphmem.replica.snapshot import Snapshot


def as_advice(snapshot: Snapshot, choices: Sequence[Choice]) -> list[Advice]:
    """The choices as `Advice`, whose costlier figures are computed when they are first read."""
    records = TrackRecords(
        snapshot, [replace(each, outlook=None) if each.outlook else each for each in choices]
    )

    def advice_of(place: int, choice: Choice) -> Advice:
        advice = Advice(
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
            downside=choice.downside,
        )
        if choice.outlook:
            pending = Pending(choice.outlook, len(choices))
            with_deferred(advice, downside=pending.downside)
            if choice.std_error is not None:
                with_deferred(advice, std_error=pending.std_error)
        return with_track_record(advice, partial(records.at, place))

    return [advice_of(place, choice) for place, choice in enumerate(choices)]
